// The view, in the address's fragment. A link is no more to be trusted than a trace.

class Address {
  // `restore` gets the parameters of an address that the reader came to; `describe` gives those of the present view.
  constructor(describe, restore) {
    this.describe = describe;
    const arrive = () => {
      clearTimeout(this.timer);
      restore(new URLSearchParams(location.hash.slice(1)));
      this.known = this.link();
    };
    window.addEventListener("popstate", arrive);
    arrive();
  }

  link(changes = {}) {
    const entries = Object.entries({ ...this.describe(), ...changes }).filter(([, value]) => value !== "" && value !== undefined);
    return `#${new URLSearchParams(entries)}`;
  }

  // One step for Back.
  note() {
    clearTimeout(this.timer);
    if (this.link() !== this.known) history.pushState(null, "", (this.known = this.link()));
  }

  // A run of keys or turns of the wheel is one step too, and browsers limit how fast steps may come.
  noteSoon() {
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.note(), 300);
  }
}
