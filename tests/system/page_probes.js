// What test_page.py asks of a page that it has opened.

const { pen } = timeline.painter;
const pixelAt = (x, y) => [...pen.getImageData(x * pen.getTransform().a, y * pen.getTransform().a, 1, 1).data.slice(0, 3)];

window.probes = {
  // What the canvas writes in a redraw: each text, its box, its colour, and the colour beneath it.
  written() {
    const written = [];
    const write = pen.fillText;
    pen.fillText = (text, x, y) => {
      const { width } = pen.measureText(text);
      written.push({ text, x, y, width, ink: pen.fillStyle, beneath: pixelAt(x + width / 2, y) });
      write.call(pen, text, x, y);
    };
    timeline.painter.draw(timeline);
    delete pen.fillText;
    return written;
  },

  middleOf(element) {
    if (!element.closest("nav")) element.scrollIntoView({ block: "center" });
    const box = element.getClientRects()[0];
    return [box.x + box.width / 2, box.y + box.height / 2];
  },

  pointIn(name, part) {
    timeline.canvas.scrollIntoView({ block: "center" });
    const box = timeline.canvas.getBoundingClientRect();
    const lane = timeline.lanes.find((each) => each.name === name);
    return [box.x + timeline.left + part * timeline.width, box.y + timeline.barTop(lane) + 4];
  },

  colourAt(x, y) {
    const box = timeline.canvas.getBoundingClientRect();
    return pixelAt(x - box.x, y - box.y - 1);
  },

  legend() {
    const colourOf = (entry) => getComputedStyle(entry.firstChild).backgroundColor.match(/\d+/g).map(Number);
    return Object.fromEntries([...document.querySelectorAll("#legend li:not([hidden])")].map((entry) => [entry.textContent, colourOf(entry)]));
  },

  isOnScreen: (element) => element.getBoundingClientRect().top >= 0 && element.getBoundingClientRect().bottom <= innerHeight,
  countBeyond: (width) => [...document.querySelectorAll("body *")].filter((each) => each.getBoundingClientRect().right > width + 0.5).length,
  view: () => [Math.round(timeline.from), Math.round(timeline.to),
               ...["#chain", "#matches", "[aria-sort]", "li.chosen"].map((selector) => document.querySelector(selector)?.textContent)],
};
