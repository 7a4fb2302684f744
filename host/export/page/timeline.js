// Draws the lanes on a canvas. Times are nanoseconds from the page's origin.

const AXIS_HEIGHT = 22;
const LANE_HEIGHT = 22;
const GROUP_GAP = 8;
const NAME_WIDTH = 150;
const NARROWEST_VIEW = 200;

// See Lanes::spans_of.
function unpackLane(lane) {
  const unpacked = { ...lane, edges: [0], labels: [], merged: new Map() };
  for (let at = 0; at < lane.spans.length; ) {
    unpacked.edges.push(unpacked.edges.at(-1) + lane.spans[at++]);
    const label = lane.spans[at++];
    if (label < 0) unpacked.merged.set(unpacked.labels.length, { count: lane.spans[at++], stolen: lane.spans[at++] });
    unpacked.labels.push(label < 0 ? ~label : label);
  }
  return unpacked;
}

function spanAt(lane, time) {
  let low = 0;
  for (let high = lane.labels.length; low < high; ) {
    const middle = (low + high) >> 1;
    if (lane.edges[middle + 1] <= time) low = middle + 1;
    else high = middle;
  }
  return low;
}

class Timeline {
  constructor(canvas, data, changed) {
    Object.assign(this, { canvas, data, changed, from: 0, to: Math.max(data.length, 1), chosen: null });
    this.lanes = data.lanes.map(unpackLane);
    this.height = AXIS_HEIGHT;
    this.lanes.forEach((lane, index) => {
      if (index > 0 && lane.vcpu !== this.lanes[index - 1].vcpu) this.height += GROUP_GAP;
      lane.top = this.height;
      this.height += LANE_HEIGHT;
    });
    canvas.style.height = `${this.height}px`;
    this.restyle();
  }

  restyle() {
    const style = getComputedStyle(document.documentElement);
    this.colour = (name) => style.getPropertyValue(`--${name}`);
    const light = this.colour("task-light");
    // Blues and violets, so that red always means stolen.
    const hue = (text) => 185 + ([...text].reduce((sum, c) => (sum * 31 + c.codePointAt(0)) % 9973, 7) % 110);
    this.fills = this.data.labels.map(([text, kind]) => (kind === "task" ? `hsl(${hue(text)} 45% ${light})` : this.colour(kind)));
    this.draw();
  }

  get width() {
    return Math.max(this.canvas.clientWidth - NAME_WIDTH, 1);
  }

  timeAt(x) {
    return this.from + ((x - NAME_WIDTH) / this.width) * (this.to - this.from);
  }

  xOf(time) {
    return NAME_WIDTH + Math.min(Math.max((time - this.from) / (this.to - this.from), 0), 1) * this.width;
  }

  show(from, to) {
    const whole = Math.max(this.data.length, 1);
    const length = Math.min(Math.max(to - from, NARROWEST_VIEW), whole);
    this.from = Math.min(Math.max((from + to - length) / 2, 0), whole - length);
    this.to = this.from + length;
    this.changed(this);
    this.frame ??= requestAnimationFrame(() => this.draw());
  }

  zoom(factor, about = (this.from + this.to) / 2) {
    this.show(about - (about - this.from) * factor, about + (this.to - about) * factor);
  }

  pan(pixels) {
    const shift = (pixels / this.width) * (this.to - this.from);
    this.show(this.from + shift, this.to + shift);
  }

  lengthText(ns) {
    if (this.data.inCycles) return `${Math.round(ns).toLocaleString("en")} cycles`;
    const [size, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([each]) => ns >= each) ?? [1, "ns"];
    return `${Number((ns / size).toPrecision(3))} ${unit}`;
  }

  // As `report` prints it.
  timeText(time, decimals = 9) {
    const ns = Math.round(this.data.originNs + time);
    const seconds = this.data.originSeconds + Math.floor(ns / 1e9);
    const fraction = String(ns % 1e9).padStart(9, "0");
    return this.data.inCycles ? `${seconds}${fraction}` : `${seconds}.${fraction.slice(0, Math.max(decimals, 1))}`;
  }

  describe(x, y) {
    const lane = this.lanes.find((each) => y >= each.top && y < each.top + LANE_HEIGHT);
    if (!lane || x < NAME_WIDTH) return lane?.name;
    const loss = lane.losses.find((time) => time >= this.from && time <= this.to && Math.abs(this.xOf(time) - x) < 4);
    if (loss !== undefined) return `${lane.name}\nThe kernel lost events just before ${this.timeText(loss)}`;
    const index = spanAt(lane, this.timeAt(x));
    if (index === lane.labels.length) return undefined;
    const merged = lane.merged.get(index);
    const stolen = merged && lane.isState ? `; ${merged.stolen} % stolen` : "";
    const [text] = this.data.labels[lane.labels[index]];
    const [from, to] = lane.edges.slice(index, index + 2);
    return [lane.name, merged ? `${merged.count} short spans merged, among them ${text}${stolen}` : text,
            `${this.lengthText(to - from)} from ${this.timeText(from)}`].join("\n");
  }

  draw() {
    this.frame = undefined;
    const ratio = window.devicePixelRatio;
    const scale = Math.min(ratio, 32000 / this.height); // browsers limit a canvas's height
    this.canvas.width = this.canvas.clientWidth * scale;
    this.canvas.height = this.height * scale;
    const pen = this.canvas.getContext("2d");
    pen.scale(scale, scale);
    pen.font = "12px system-ui, sans-serif";
    pen.textBaseline = "middle";
    this.drawAxis(pen);
    for (const lane of this.lanes) {
      pen.fillStyle = this.colour(lane.vcpu !== null && lane.vcpu === this.chosen?.vcpu ? "link" : "text");
      pen.fillText(lane.name, 0, lane.top + LANE_HEIGHT / 2, NAME_WIDTH - 8);
      this.drawSpans(pen, lane);
      pen.fillStyle = this.colour("loss");
      for (const time of lane.losses) {
        if (time >= this.from && time <= this.to) pen.fillRect(this.xOf(time) - 1, lane.top - 1, 3, LANE_HEIGHT);
      }
    }
    if (!this.chosen || this.chosen.to < this.from || this.chosen.from > this.to) return;
    const [left, right] = [this.xOf(this.chosen.from), this.xOf(this.chosen.to)];
    pen.strokeStyle = this.colour("text");
    pen.setLineDash([4, 3]);
    pen.strokeRect(left, AXIS_HEIGHT - 2.5, Math.max(right - left, 1), this.height - AXIS_HEIGHT + 2);
  }

  drawAxis(pen) {
    const wanted = ((this.to - this.from) * 150) / this.width;
    const power = 10 ** Math.max(Math.floor(Math.log10(wanted)), 0);
    const step = power * [1, 2, 5, 10].find((factor) => power * factor >= wanted);
    const offset = this.data.originNs;
    pen.fillStyle = this.colour("faint");
    for (let time = Math.ceil((this.from + offset) / step) * step - offset; time < this.to; time += step) {
      const text = this.timeText(time, 9 - Math.floor(Math.log10(step)));
      pen.fillRect(this.xOf(time), 4, 1, AXIS_HEIGHT - 6);
      if (this.xOf(time) + pen.measureText(text).width + 4 < NAME_WIDTH + this.width) pen.fillText(text, this.xOf(time) + 4, 10);
    }
  }

  // Spans narrower than a pixel share its column by their time, so that a rare state stays rare.
  drawSpans(pen, lane) {
    const height = LANE_HEIGHT - 2;
    const stolenFill = this.colour("preempted");
    const shares = new Map();
    let column = 0;
    const flush = () => {
      let total = 0;
      for (const share of shares.values()) total += share;
      let y = lane.top;
      for (const [fill, share] of [...shares].sort()) {
        pen.fillStyle = fill;
        pen.fillRect(column, y, 1, (height * share) / total);
        y += (height * share) / total;
      }
      shares.clear();
    };
    const share = (x, fill, amount, stolen) => {
      if (x !== column) flush();
      column = x;
      if (amount <= 0) return;
      if (stolen < 1) shares.set(fill, (shares.get(fill) ?? 0) + amount * (1 - stolen));
      if (stolen > 0) shares.set(stolenFill, (shares.get(stolenFill) ?? 0) + amount * stolen);
    };
    for (let i = spanAt(lane, this.from); i < lane.labels.length && lane.edges[i] < this.to; i++) {
      const [left, right] = [this.xOf(lane.edges[i]), this.xOf(lane.edges[i + 1])];
      const [first, last] = [Math.floor(left), Math.floor(right)];
      const [text, kind] = this.data.labels[lane.labels[i]];
      const merged = lane.merged.get(i);
      const stolen = (merged?.stolen ?? 0) / 100;
      const fill = merged && (kind === "preempted" || kind === "waiting") ? this.colour("unknown") : this.fills[lane.labels[i]];
      share(first, fill, Math.min(right, first + 1) - left, stolen);
      if (first === last) continue;
      share(last, fill, right - last, stolen);
      pen.fillStyle = fill;
      pen.fillRect(first + 1, lane.top, last - first - 1, height);
      pen.fillStyle = stolenFill;
      pen.fillRect(first + 1, lane.top + height * (1 - stolen), last - first - 1, height * stolen);
      if (right - left > 36 && !merged) this.drawLabel(pen, text, kind, left, right, lane.top);
    }
    flush();
  }

  drawLabel(pen, text, kind, left, right, top) {
    pen.save();
    pen.beginPath();
    pen.rect(left, top, right - left - 3, LANE_HEIGHT);
    pen.clip();
    const dark = ["guest", "preempted", "blocked", "vmm"].includes(kind);
    pen.fillStyle = dark ? "#fff" : this.colour(kind === "idle" ? "faint" : "text");
    pen.fillText(text, left + 4, top + LANE_HEIGHT / 2);
    pen.restore();
  }
}
