// What the timeline shows, and how a mouse, a finger or the keys change that.

const NARROWEST_VIEW = 200;

class Timeline {
  // `changed(settled)` is called on every change of the view or the pick; `settled` once a gesture is over.
  constructor(changed) {
    Object.assign(this, { changed, from: 0, to: WHOLE, steps: [], found: null, pick: null });
    this.canvas = byId("canvas");
    this.scroller = byId("rows");
    this.painter = new Painter(this.canvas);
    this.lanes = data.lanes.map((lane) => new Lane(lane));
    this.byId = new Map(this.lanes.map((lane) => [lane.id, lane]));
    this.longestName = this.lanes.reduce((most, lane) => Math.max(most, this.painter.widthOf(lane.name)), 0);
    this.addGestures();
    this.arrange();
    this.canvas.addEventListener("keydown", (event) => this.takeKey(event));
    this.scroller.addEventListener("scroll", () => this.redraw());
    new ResizeObserver(() => requestAnimationFrame(() => this.arrange())).observe(this.scroller);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
      this.painter.restyle();
      this.redraw();
    });
  }

  // The rows of a chain come first, however many others there are. On a phone each name is above its row.
  arrange() {
    this.canvasWidth = this.scroller.clientWidth;
    this.isNarrow = this.canvasWidth < 700;
    this.left = this.isNarrow ? 0 : Math.ceil(Math.min(this.longestName + 12, this.canvasWidth / 4));
    this.width = Math.max(this.canvasWidth - this.left, 1);
    this.rowHeight = BAR_HEIGHT + (this.isNarrow ? 20 : 4);
    const chained = new Set(this.steps.map((step) => step.lane).filter(Boolean));
    this.shown = [...chained, ...this.lanes.filter((lane) => !chained.has(lane) && (!this.found || this.found.rows.has(lane)))];
    this.tops = new Map();
    let height = AXIS_HEIGHT + 2;
    this.shown.forEach((lane, index) => {
      const startsGroup = index === chained.size || (index > chained.size && lane.group !== this.shown[index - 1].group);
      if (index > 0 && startsGroup) height += index === chained.size ? 16 : 7;
      this.tops.set(lane, height);
      height += this.rowHeight;
    });
    byId("extent").style.height = `${height}px`;
    this.canvasHeight = Math.min(height, this.scroller.clientHeight);
    this.canvas.style.height = `${this.canvasHeight}px`;
    this.zoomer.extent([[this.left, 0], [this.canvasWidth, 1]]).translateExtent([[this.left, -Infinity], [this.canvasWidth, Infinity]]);
    this.show(this.from, this.to);
  }

  barTop(lane) {
    return this.tops.get(lane) - Math.round(this.scroller.scrollTop) + (this.isNarrow ? 17 : 0);
  }

  visibleLanes() {
    const top = this.scroller.scrollTop;
    return this.shown.filter((lane) => this.tops.get(lane) + this.rowHeight > top + AXIS_HEIGHT && this.tops.get(lane) < top + this.canvasHeight);
  }

  xOf(time) {
    return this.left + Math.min(Math.max((time - this.from) / (this.to - this.from), 0), 1) * this.width;
  }

  // The row and the time under a pointer, or null.
  placeOf({ clientX, clientY }) {
    const box = this.canvas.getBoundingClientRect();
    const [x, y] = [clientX - box.left, clientY - box.top + this.scroller.scrollTop];
    const lane = this.visibleLanes().find((each) => y >= this.tops.get(each) && y < this.tops.get(each) + this.rowHeight);
    if (!lane || clientY - box.top < AXIS_HEIGHT) return null;
    return { lane, time: this.from + (Math.max(x - this.left, 0) / this.width) * (this.to - this.from), isOnName: x < this.left };
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => {
      this.frame = undefined;
      this.painter.draw(this);
    });
  }

  show(from, to) {
    const length = Math.min(Math.max(to - from, NARROWEST_VIEW), WHOLE);
    this.from = Math.min(Math.max((from + to - length) / 2, 0), WHOLE - length);
    this.to = this.from + length;
    this.isSteering = true;
    this.zoomer.transform(d3.select(this.canvas), d3.zoomIdentity.translate(this.left - (this.left * WHOLE + this.from * this.width) / length, 0).scale(WHOLE / length));
    this.isSteering = false;
    this.redraw();
    this.changed(false);
  }

  showAround(from, to) {
    const margin = Math.max(to - from, 1) * 0.4;
    this.show(from - margin, to + margin);
  }

  zoom(factor) {
    const about = this.pick?.time >= this.from && this.pick.time <= this.to ? this.pick.time : (this.from + this.to) / 2;
    this.show(about - (about - this.from) * factor, about + (this.to - about) * factor);
  }

  pan(part) {
    const shift = part * (this.to - this.from);
    this.show(this.from + shift, this.to + shift);
  }

  // And brings it into view.
  choose(lane, time) {
    this.pick = { lane, time };
    if (time < this.from || time > this.to) this.pan((time - this.from) / (this.to - this.from) - 0.5);
    const top = this.tops.get(lane) ?? 0;
    this.scroller.scrollTop = Math.min(Math.max(this.scroller.scrollTop, top + this.rowHeight - this.canvasHeight), top - AXIS_HEIGHT - 2);
    this.redraw();
  }

  stepBy(rows, spans) {
    const start = this.tops.has(this.pick?.lane) ? this.pick : null;
    const lane = start ? this.shown[this.shown.indexOf(start.lane) + rows] ?? start.lane : this.visibleLanes()[0];
    if (!lane) return;
    const time = start?.time >= this.from && start.time <= this.to ? start.time : (this.from + this.to) / 2;
    const index = lane.spanAt(time) + (start ? spans : 0);
    this.choose(lane, spans !== 0 && start && index >= 0 && index < lane.count ? (lane.edges[index] + lane.edges[index + 1]) / 2 : time);
  }

  takeKey(event) {
    const sideways = (way) => () => (event.shiftKey ? this.pan(way / 5) : this.stepBy(0, way));
    const action = {
      ArrowLeft: sideways(-1), ArrowRight: sideways(1), ArrowUp: () => this.stepBy(-1, 0), ArrowDown: () => this.stepBy(1, 0),
      "+": () => this.zoom(0.5), "=": () => this.zoom(0.5), "-": () => this.zoom(2), 0: () => this.show(0, WHOLE), Escape: () => (this.pick = null),
    }[event.key];
    if (!action || event.ctrlKey || event.altKey || event.metaKey) return;
    event.preventDefault();
    action();
    this.redraw();
    this.changed(true);
  }

  addGestures() {
    let fingerAt;
    // The wheel scrolls the rows while it is over their names.
    const wanted = () => !d3.event.button && !(d3.event.type === "wheel" && (d3.event.offsetX < this.left || d3.event.shiftKey));
    
    this.zoomer = d3.zoom().filter(wanted).touchable(true).clickDistance(4).scaleExtent([1, Math.max(WHOLE / NARROWEST_VIEW, 1)])
      .on("start", () => (fingerAt = d3.event.sourceEvent?.touches?.[0].clientY))
      .on("zoom", () => {
        if (this.isSteering) return;
        const { transform: { x, k }, sourceEvent } = d3.event;
        this.from = Math.max((((this.left - x) / k - this.left) / this.width) * WHOLE, 0);
        this.to = this.from + WHOLE / k;
        if (sourceEvent?.touches?.length === 1) this.scrollBy(fingerAt - (fingerAt = sourceEvent.touches[0].clientY));
        this.redraw();
        this.changed(false);
      })
      .on("end", () => this.isSteering || this.changed(true));
    
    d3.select(this.canvas).call(this.zoomer).on("dblclick.zoom", null);
    this.canvas.addEventListener("click", (event) => {
      const place = this.placeOf(event);
      this.pick = place && { lane: place.lane, time: place.time };
      this.redraw();
      this.changed(true);
    });
  }

  // What the rows cannot take moves the page.
  scrollBy(pixels) {
    const before = this.scroller.scrollTop;
    this.scroller.scrollTop += pixels;
    if (this.scroller.scrollTop === before) window.scrollBy(0, pixels);
  }
}
