// Lists and tables that sort, and that say how much of them is shown.

const UNITS = { s: 1e9, ms: 1e6, µs: 1e3 };

// Lengths, counts and shares sort by their size, and what is none of those below them.
function sizeOf(cell) {
  const [, digits, unit] = /^([\d,]+(?:\.\d+)?) ?(\S*)$/.exec(cell) ?? [];
  return digits === undefined ? -1 : Number(digits.replaceAll(",", "")) * (UNITS[unit] ?? 1);
}

class Listing {
  // `fill(item)` adds one to `body`. `leftOut` are those that the page does not hold.
  constructor(parent, body, { items, textOf, fill, noun, first, leftOut = 0 }) {
    Object.assign(this, { body, items, textOf, fill, noun, first, leftOut, matches: null, isOpen: false });
    this.foot = add(parent, "p", "", "note");
    this.count = add(this.foot, "span");
    this.more = add(this.foot, "button", "Show all");
    this.more.addEventListener("click", () => this.open());
  }

  open() {
    this.isOpen = true;
    this.render();
  }

  ordered() {
    return this.items;
  }

  render() {
    const found = this.ordered().filter((item) => !this.matches || this.matches(this.textOf(item)));
    const shown = this.isOpen ? found : found.slice(0, this.first);
    this.body.replaceChildren();
    shown.forEach((item) => this.fill(item));
    const all = plural(this.items.length + this.leftOut, this.noun);
    const told = this.matches ? `${countText(found.length)} of ${all} match the search${shown.length < found.length ? `, and ${shown.length} are shown` : ""}. `
                              : `${countText(shown.length)} of ${all} are shown. `;
    this.count.textContent = told + (this.leftOut ? `The last ${countText(this.leftOut)} are not in this page; the command 'tsync-host' prints them. ` : "");
    this.more.hidden = shown.length === found.length;
    this.foot.hidden = shown.length === this.items.length + this.leftOut;
  }
}

class SortedTable extends Listing {
  constructor(parent, { headings, rows, leftOut }, sorted) {
    const table = add(parent, "table");
    const head = add(add(table, "thead"), "tr");
    const titles = headings.map((heading) => heading.replace(">", "") || "NOTE");
    const sides = headings.map((heading) => (heading.startsWith(">") ? "right" : ""));
    const fill = (row) => {
      const line = add(this.body, "tr");
      row.forEach((cell, column) => (add(line, "td", cell, sides[column]).dataset.heading = titles[column]));
    };
    super(parent, add(table, "tbody"), { items: rows, textOf: (row) => row.join(" | "), fill, noun: "row", first: 20, leftOut });
    this.sides = sides;
    this.order = 0; // the column, from 1; negative for descending
    this.heads = titles.map((title, column) => {
      const cell = Object.assign(add(head, "th", "", sides[column]), { scope: "col" });
      add(cell, "button", title).addEventListener("click", () => {
        this.order = Math.abs(this.order) === column + 1 ? -this.order : sides[column] ? -column - 1 : column + 1;
        this.render();
        sorted();
      });
      return cell;
    });
  }

  ordered() {
    const column = Math.abs(this.order) - 1;
    this.heads.forEach((cell, index) => (index === column ? cell.setAttribute("aria-sort", this.order > 0 ? "ascending" : "descending") : cell.removeAttribute("aria-sort")));
    if (!this.heads[column]) return this.items;
    const words = new Intl.Collator("en", { numeric: true });
    const compare = this.sides[column] ? (a, b) => sizeOf(a) - sizeOf(b) : words.compare;
    return [...this.items].sort((a, b) => Math.sign(this.order) * compare(a[column], b[column]));
  }
}
