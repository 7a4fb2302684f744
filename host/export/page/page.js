// Builds the page from its data. Every name is set as text, never as markup.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function showRange(view) {
  byId("range").textContent = `${view.lengthText(view.to - view.from)} from ${view.timeText(view.from, 6)}`;
}

const timeline = new Timeline(byId("canvas"), data, showRange);

function goTo(occasion, link) {
  document.querySelector("a.chosen")?.classList.remove("chosen");
  link.classList.add("chosen");
  const margin = (occasion.to - occasion.from) * 0.6;
  timeline.chosen = occasion;
  timeline.show(occasion.from - margin, occasion.to + margin);
  byId("timeline").scrollIntoView({ block: "nearest" });
}

function addTable(parent, { headings, rows }) {
  const table = add(parent, "table");
  const sides = headings.map((heading) => (heading.startsWith(">") ? "right" : ""));
  const addRow = (tag, cells) => {
    const row = add(table, "tr");
    cells.forEach((cell, column) => add(row, tag, cell, sides[column]));
  };
  addRow("th", headings.map((heading) => heading.replace(">", "")));
  for (const row of rows) addRow("td", row);
}

function addSection(parent, findings) {
  const section = add(parent, "section");
  add(section, "h2", findings.title);
  if (findings.headline) add(section, "p", findings.headline);
  for (const table of findings.tables) addTable(section, table);
  const list = add(section, "ol");
  for (const occasion of findings.cases) {
    const link = Object.assign(add(add(list, "li"), "a", occasion.text), { href: "#timeline" });
    link.addEventListener("click", (event) => {
      event.preventDefault();
      goTo(occasion, link);
    });
  }
  for (const note of findings.notes) add(section, "p", note, "note");
}

function addText() {
  byId("subtitle").textContent = [data.host, data.started, timeline.lengthText(data.length)].filter(Boolean).join(" · ");
  document.title = `tsync ${byId("subtitle").textContent}`;
  for (const card of data.cards) {
    const section = add(byId("cards"), "section");
    section.style.setProperty("--mood", `var(--${card.mood})`);
    add(section, "h2", card.title);
    for (const line of card.lines) add(section, "p", line);
  }
  data.sections.forEach((findings, index) => addSection(byId(index === 0 ? "worst" : "details"), findings));
  for (const line of data.omitted) add(byId("omitted"), "li", line);
  const legend = { guest: "in guest", hypervisor: "hypervisor", vmm: "VMM", host_irq: "host interrupt", idle: "idle",
                   blocked: "blocked", preempted: "preempted", waiting: "waiting", unknown: "unknown", loss: "lost events" };
  for (const [kind, name] of Object.entries(legend)) {
    const entry = add(byId("legend"), "span");
    add(entry, "i").style.background = `var(--${kind})`;
    entry.append(name);
  }
}

function showTooltip(event) {
  const tooltip = byId("tooltip");
  tooltip.textContent = timeline.describe(event.offsetX, event.offsetY) ?? "";
  tooltip.hidden = !tooltip.textContent;
  tooltip.style.left = "0";
  tooltip.style.left = `${Math.min(event.clientX + 14, window.innerWidth - tooltip.offsetWidth - 20)}px`;
  tooltip.style.top = `${Math.min(event.clientY + 14, window.innerHeight - tooltip.offsetHeight - 4)}px`;
}

function addControls() {
  const canvas = byId("canvas");
  let draggedTo = 0;
  canvas.addEventListener("pointerdown", (event) => {
    canvas.setPointerCapture(event.pointerId);
    draggedTo = event.clientX;
  });
  canvas.addEventListener("pointermove", (event) => {
    if (canvas.hasPointerCapture(event.pointerId)) timeline.pan(draggedTo - event.clientX);
    draggedTo = event.clientX;
    showTooltip(event);
  });
  canvas.addEventListener("pointerleave", () => (byId("tooltip").hidden = true));
  canvas.addEventListener("wheel", (event) => {
    if (event.offsetX < NAME_WIDTH) return; // so that a tall timeline can be scrolled past
    event.preventDefault();
    timeline.pan(event.deltaX);
    timeline.zoom(Math.exp(event.deltaY / 400), timeline.timeAt(event.offsetX));
    showTooltip(event);
  }, { passive: false });
  const keys = { ArrowLeft: () => timeline.pan(-100), ArrowRight: () => timeline.pan(100), "+": () => timeline.zoom(0.5),
                 "-": () => timeline.zoom(2), 0: () => timeline.show(0, data.length) };
  canvas.addEventListener("keydown", (event) => keys[event.key]?.());
  byId("zoom-in").addEventListener("click", keys["+"]);
  byId("zoom-out").addEventListener("click", keys["-"]);
  byId("zoom-all").addEventListener("click", keys[0]);
  new ResizeObserver(() => timeline.draw()).observe(canvas);
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => timeline.restyle());
}

addText();
addControls();
showRange(timeline);
