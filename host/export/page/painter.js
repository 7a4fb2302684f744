// Draws the rows that are in view. Spans go into an image a pixel at a time, since there may be 100,000 of them.

const AXIS_HEIGHT = 22;
const BAR_HEIGHT = 20;
const FONT = "12px system-ui, sans-serif";

class Painter {
  constructor(canvas) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d", { willReadFrequently: true });
    this.restyle();
  }

  restyle() {
    const style = getComputedStyle(document.documentElement);
    const colour = (name) => style.getPropertyValue(`--${name}`).trim();
    this.colours = Object.fromEntries(["text", "faint", "panel", "link", "line", ...KIND_NAMES].map((name) => [name, colour(name)]));
    const parts = KIND_NAMES.map((name) => d3.rgb(colour(name)));
    const pixel = ({ r, g, b }) => new Uint32Array(Uint8Array.of(r, g, b, 255).buffer)[0];
    this.pixels = Uint32Array.from(parts, pixel);
    // Black or white, whichever is further, is always past WCAG's 4.5.
    const linear = (value) => (value <= 10 ? value / 3294.6 : ((value / 255 + 0.055) / 1.055) ** 2.4);
    this.inks = parts.map(({ r, g, b }) => (0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) > 0.179 ? "#000" : "#fff"));
  }

  widthOf(text) {
    this.pen.font = FONT;
    return this.pen.measureText(text).width;
  }

  // Names tend to differ at their end, so that is kept too.
  shorten(text, room, tail = 0) {
    if (this.pen.measureText(text).width <= room) return text;
    const letters = [...text];
    const cut = (count) => {
      const last = Math.min(tail, count - Math.min(count, 4));
      return `${letters.slice(0, count - last).join("")}…${letters.slice(letters.length - last).join("")}`;
    };
    let low = 0;
    for (let high = Math.min(letters.length, Math.floor(room / 3)); low < high; ) {
      const middle = (low + high + 1) >> 1;
      if (this.pen.measureText(cut(middle)).width <= room) low = middle;
      else high = middle - 1;
    }
    return low < 3 ? "" : cut(low);
  }

  write(text, x, y, ink) {
    this.pen.fillStyle = ink;
    if (text) this.pen.fillText(text, x, y);
  }

  draw(view) {
    const { pen, canvas, colours } = this;
    this.scale = Math.min(window.devicePixelRatio, 2);
    const [width, height] = [Math.round(view.canvasWidth * this.scale), Math.round(view.canvasHeight * this.scale)];
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    pen.setTransform(this.scale, 0, 0, this.scale, 0, 0);
    Object.assign(pen, { font: FONT, textBaseline: "middle", textAlign: "left", fillStyle: colours.panel });
    pen.fillRect(0, 0, view.canvasWidth, view.canvasHeight);
    this.points = this.placeChain(view);
    for (const lane of view.visibleLanes()) this.drawLane(view, lane, view.barTop(lane));
    this.drawChain(view);
    this.drawPick(view);
    pen.fillStyle = colours.panel;
    pen.fillRect(0, 0, view.canvasWidth, AXIS_HEIGHT);
    this.drawAxis(view);
  }

  drawAxis(view) {
    const length = view.to - view.from;
    const least = (step) => this.widthOf(tickText(view.to, step)) + 24;
    let step = 1;
    for (let turn = 0; (step / length) * view.width < Math.min(least(step), view.width / 2); turn++) step *= [2, 2.5, 2][turn % 3];
    for (let time = Math.ceil(view.from / step) * step; time < view.to; time += step) {
      const [x, text] = [view.xOf(time), tickText(time, step)];
      this.pen.fillStyle = this.colours.faint;
      this.pen.fillRect(x, 4, 1, AXIS_HEIGHT - 6);
      if (x + 4 + this.widthOf(text) <= view.canvasWidth) this.write(text, x + 4, 11, this.colours.faint);
    }
  }

  drawLane(view, lane, top) {
    const ink = this.colours[view.steps.some((step) => step.lane === lane) ? "link" : "text"];
    const room = view.isNarrow ? view.canvasWidth : view.left - 8;
    this.write(this.shorten(lane.name, room, 16), 0, top + (view.isNarrow ? -8 : BAR_HEIGHT / 2), ink);
    if (lane.blank && lane.count === 0) {
      this.pen.strokeStyle = this.colours.line;
      this.pen.lineWidth = 1;
      this.pen.strokeRect(view.left + 0.5, top + 0.5, view.width - 1, BAR_HEIGHT - 1);
      this.write(this.shorten(lane.blank, view.width - 8), view.left + 4, top + BAR_HEIGHT / 2, this.colours.faint);
    }
    const wide = lane.count > 0 ? this.drawSpans(view, lane, top) : [];
    const losses = lane.losses.filter(([from, to]) => to >= view.from && from <= view.to).map(([from, to]) => [view.xOf(from), view.xOf(to)]);
    // A label takes the wider side of whatever is drawn over its span.
    const marks = this.points.filter((point) => point.lane === lane);
    const taken = [...losses, ...marks.flatMap(({ x, end }) => [[x - 10, x + 10], [end - 2, end + 22]])];
    for (const [left, right, index, kind] of wide) {
      this.pen.fillStyle = this.colours.panel;
      if (right < view.left + view.width) this.pen.fillRect(Math.floor(right) - 1, top, 1, BAR_HEIGHT);
      const [start, end] = taken.reduce(([first, last], [from, to]) => (to <= first || from >= last ? [first, last] : from - first > last - to ? [first, from] : [to, last]), [left, right]);
      if (end - start < 30) continue;
      this.write(this.shorten(data.labels[lane.labels[index]][0], end - start - 10), start + 4, top + BAR_HEIGHT / 2, this.inks[kind]);
    }
    let drawnTo = -1;
    for (const [left, right] of losses) {
      if (right < drawnTo) continue;
      drawnTo = Math.max(right, left + 2);
      this.pen.fillStyle = this.colours.loss;
      this.pen.fillRect(left, top, drawnTo - left, BAR_HEIGHT);
      if (right - left > 30) this.write(this.shorten(KINDS.loss, right - left - 8), left + 4, top + BAR_HEIGHT / 2, this.inks[KIND.loss]);
    }
  }

  // Spans narrower than a pixel share its column by their time, so that a rare state stays rare.
  // Returns those that are wide enough to tell apart.
  drawSpans(view, lane, top) {
    const kinds = KIND_NAMES.length;
    const [columns, rows] = [Math.max(Math.round(view.width * this.scale), 1), Math.round(BAR_HEIGHT * this.scale)];
    if (this.image?.width !== columns || this.image.height !== rows) {
      this.image = new ImageData(columns, rows);
      this.shares = new Float32Array((columns + 1) * kinds);
    }
    const shares = this.shares.fill(0);
    const hits = view.found?.rows.get(lane);
    const perTime = columns / (view.to - view.from);
    const wide = [];
    for (let index = lane.spanAt(view.from); index < lane.count && lane.edges[index] < view.to; index++) {
      const left = Math.max((lane.edges[index] - view.from) * perTime, 0);
      const right = Math.min((lane.edges[index + 1] - view.from) * perTime, columns);
      const isHit = hits && hits[lane.labels[index]];
      const kind = isHit ? KIND.match : lane.kindOf(index);
      const stolen = isHit ? 0 : lane.stolen[index] / 100;
      for (let column = Math.floor(left); column < right; column++) {
        const amount = Math.min(right, column + 1) - Math.max(left, column);
        shares[column * kinds + kind] += isHit ? amount + 1 : amount * (1 - stolen); // a match is never too short to see
        shares[column * kinds + KIND.stolen] += amount * stolen;
      }
      if (right - left > 8 * this.scale && !lane.merged[index]) wide.push([view.left + left / this.scale, view.left + right / this.scale, index, kind]);
    }
    const pixels = new Uint32Array(this.image.data.buffer).fill(0);
    for (let column = 0; column < columns; column++) {
      let total = 0;
      for (let kind = 0; kind < kinds; kind++) total += shares[column * kinds + kind];
      for (let kind = 0, sum = 0, row = 0; total > 0 && kind < kinds; kind++) {
        sum += shares[column * kinds + kind];
        for (const end = Math.round((rows * sum) / total); row < end; row++) pixels[row * columns + column] = this.pixels[kind];
      }
    }
    this.pen.putImageData(this.image, Math.round(view.left * this.scale), Math.round(top * this.scale));
    return wide;
  }

  outline(view, lane, from, to, ink) {
    const [left, right] = [view.xOf(from), view.xOf(to)];
    for (const [strokeStyle, lineWidth] of [[this.colours.panel, 4], [ink, 2]]) {
      Object.assign(this.pen, { strokeStyle, lineWidth });
      this.pen.strokeRect(left, view.barTop(lane), Math.max(right - left, 2), BAR_HEIGHT);
    }
  }

  drawPick(view) {
    const { lane, time } = view.pick ?? {};
    if (!view.tops.has(lane)) return;
    const index = lane.spanAt(time);
    const [from, to] = index < lane.count ? [lane.edges[index], lane.edges[index + 1]] : [lane.edges[lane.count], WHOLE];
    if (to >= view.from && from <= view.to) this.outline(view, lane, from, to, this.colours.link);
  }

  // The steps that are in view, numbered as in the list above the timeline.
  placeChain(view) {
    const points = [];
    view.steps.forEach(({ lane, from, to }, index) => {
      if (!view.tops.has(lane) || to < view.from || from > view.to) return;
      let x = Math.min(Math.max(view.xOf(from), view.left + 10), view.canvasWidth - 10);
      const way = x > view.left + view.width / 2 ? -1 : 1;
      while (points.some((point) => point.lane === lane && Math.abs(point.x - x) < 20)) x += 20 * way;
      points.push({ lane, from, to, x, y: view.barTop(lane) + BAR_HEIGHT / 2, number: index + 1, end: view.xOf(to) });
    });
    return points;
  }

  drawChain(view) {
    const { pen, colours, points } = this;
    for (const { lane, from, to } of points) this.outline(view, lane, from, to, colours.text);
    points.slice(1).forEach((point, index) => {
      const before = points[index];
      if (before.lane === point.lane) return;
      const way = Math.sign(point.y - before.y);
      const [x, y] = [Math.min(point.end, view.canvasWidth - 8), point.y];
      const reach = Math.min(26, view.canvasWidth - 2 - x);
      for (const [strokeStyle, lineWidth] of [[colours.panel, 5], [colours.text, 2]]) {
        Object.assign(pen, { strokeStyle, lineWidth }).beginPath();
        pen.moveTo(Math.min(before.end, view.canvasWidth - 8), before.y + 4 * way);
        pen.bezierCurveTo(before.end + reach, before.y + 4 * way, x + reach, y - 4 * way, x + 2, y - 4 * way);
        pen.moveTo(x + 9, y - 4 * way - 5);
        pen.lineTo(x + 2, y - 4 * way);
        pen.lineTo(x + 9, y - 4 * way + 5);
        pen.stroke();
      }
    });
    for (const { x, y, number } of points) {
      pen.fillStyle = colours.text;
      pen.beginPath();
      pen.arc(x, y, 9.5, 0, 2 * Math.PI);
      pen.fill();
      this.write(`${number}`, x - this.widthOf(`${number}`) / 2, y + 1, colours.panel);
    }
  }
}
