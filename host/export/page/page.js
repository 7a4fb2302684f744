// Builds the page from its data, and ties its parts together.

const state = { chosen: "", query: "", section: "" };
const cases = new Map();
const listings = [];
const tables = [];
let address;
let pointer;

const timeline = new Timeline((settled) => {
  if (!address) return;
  showView();
  if (settled) address.noteSoon();
});

function showTooltip() {
  const tooltip = byId("tooltip");
  const place = pointer && timeline.placeOf(pointer);
  tooltip.hidden = !place;
  if (!place) return;
  tooltip.textContent = place.isOnName ? place.lane.name : place.lane.describe(place.time).join("\n");
  tooltip.style.left = "0";
  tooltip.style.left = `${Math.max(Math.min(pointer.clientX + 14, window.innerWidth - tooltip.offsetWidth - 20), 0)}px`;
  tooltip.style.top = `${Math.min(pointer.clientY + 14, window.innerHeight - tooltip.offsetHeight - 4)}px`;
}

function showView() {
  const { from, to, pick, lanes } = timeline;
  const rows = timeline.visibleLanes().length < timeline.shown.length ? `; ${plural(timeline.shown.length, "row")}, which scroll` : "";
  byId("range").textContent = lanes.length === 0 ? "There is nothing to draw." : `${lengthText(to - from)} from ${momentText(from)}${rows}`;
  const [name, ...told] = pick?.lane.describe(pick.time) ?? [];
  const text = pick ? `${name}: ${told.join("; ")}` : "";
  if (byId("picked").textContent !== text) byId("picked").textContent = text;
  showTooltip();
}

function setCase(id) {
  const occasion = cases.get(id);
  state.chosen = occasion ? id : "";
  timeline.steps = occasion?.steps.map((step) => ({ ...step, lane: timeline.byId.get(step.lane) })) ?? [];
  byId("chain").replaceChildren();
  for (const { text, lane } of timeline.steps) add(byId("chain"), "li", lane ? text : `${text} (its row is not in this page)`);
  byId("chain").hidden = !occasion;
  byId("episode").hidden = byId("example").hidden = !occasion?.episode;
  if (occasion && occasion.place >= occasion.listing.first) occasion.listing.open();
  for (const item of document.querySelectorAll("li[data-case]")) item.classList.toggle("chosen", item.dataset.case === id);
  timeline.scroller.scrollTop = 0;
  timeline.arrange();
  if (occasion) timeline.showAround(occasion.from, occasion.to);
}

function setQuery(query) {
  if (byId("search").value !== query) byId("search").value = query;
  if (state.query === query) return;
  state.query = query;
  const matches = matcherFor(query);
  const found = (timeline.found = matches && new Found(timeline.lanes, matches));
  for (const listing of listings) Object.assign(listing, { matches }).render();
  byId("found").hidden = byId("legend-match").hidden = !found;
  byId("previous").hidden = byId("next").hidden = !found?.spans.length;
  byId("matches").textContent = !found ? "" : `${found.rows.size} of ${plural(timeline.lanes.length, "row")} match` +
    (found.spans.length ? `, with ${plural(found.spans.length, "span")} of ${lengthText(found.length)} in all.` : ".") +
    (data.isMerged ? " Short spans are merged, and may hide more." : "");
  timeline.arrange();
}

function goToMatch(way) {
  const { found, pick } = timeline;
  if (!found?.spans.length) return;
  const picked = pick?.lane.spanAt(pick.time);
  const at = found.spans.findIndex(({ lane, index }) => lane === pick?.lane && index === picked);
  const { lane, index } = found.spans.at((at < 0 ? Math.min(way, 0) : at + way) % found.spans.length);
  timeline.showAround(lane.edges[index], lane.edges[index + 1]);
  timeline.choose(lane, (lane.edges[index] + lane.edges[index + 1]) / 2);
}

function goToSection(id) {
  const section = [...document.querySelectorAll("section")].find((each) => each.id === id);
  state.section = section ? id : "";
  section ? section.scrollIntoView() : window.scrollTo(0, 0);
  return section;
}

// As one step for Back.
const step = (action) => (event) => {
  address.note();
  action(event);
  showView();
  address.note();
};

function addLink(parent, text, target, action) {
  const link = Object.assign(add(parent, "a", text), { href: `#${new URLSearchParams(target)}` });
  link.addEventListener("click", (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    step(action)();
  });
}

function addCases(section, findings, isLead) {
  const list = add(section, "ol", "", isLead ? "findings" : "");
  const fill = (occasion) => {
    const item = add(list, "li", "", occasion.id === state.chosen ? "chosen" : "");
    Object.assign(item, { value: occasion.place + 1 }).dataset.case = occasion.id;
    addLink(item, occasion.title || occasion.text, { case: occasion.id, at: "timeline" }, () => {
      timeline.pick = null;
      setCase(occasion.id);
      goToSection("timeline");
      timeline.canvas.focus({ preventScroll: true });
    });
    add(item, "span", ` ${occasion.episode ? "worst from" : "at"} ${momentText(occasion.began)}`, "note");
    if (!isLead) return;
    for (const line of [occasion.text, ...occasion.lines]) add(item, "p", line, line === occasion.text ? "" : "note");
  };
  const listing = new Listing(section, list, { items: findings.cases, textOf: (each) => each.text, fill, noun: isLead ? "finding" : "case",
                                               first: isLead ? 3 : 10, leftOut: findings.leftOut });
  findings.cases.forEach((occasion, place) => cases.set((occasion.id = `${findings.kind}.${place}`), Object.assign(occasion, { place, listing })));
  listing.render();
  if (!isLead) listings.push(listing); // no search hides a finding
}

function addFindings(findings) {
  const isLead = findings.kind === "why";
  const section = isLead ? byId("why") : Object.assign(add(byId("details"), "section"), { id: findings.kind });
  if (!isLead) add(section, "h2", findings.title);
  if (findings.headline) add(section, "p", findings.headline);
  for (const source of findings.tables) {
    const table = new SortedTable(section, source, () => address.note());
    table.render();
    tables.push(table);
    listings.push(table);
  }
  if (findings.cases.length > 0) addCases(section, findings, isLead);
  for (const note of findings.notes) add(section, "p", note, "note");
}

function addText() {
  document.title = byId("title").textContent = `Stall report${data.host ? ` for host ${data.host}` : ""}`;
  byId("subtitle").textContent = `${lengthText(data.length)}${data.wall === null ? "; the time of day was not recorded" : ` from ${utcText(0, true)}`}`;
  for (const { mood, title, text } of data.banners) {
    const banner = add(byId("banners"), "p", "", `banner ${mood}`);
    add(banner, "strong", `${title} `);
    banner.append(text);
  }
  data.sections.forEach(addFindings);
  for (const { title, lines } of data.about) {
    add(byId("about"), "h3", title);
    const list = add(byId("about"), "ul");
    new Listing(byId("about"), list, { items: lines, fill: (line) => add(list, "li", line), noun: "line", first: 10 }).render();
  }
  const names = { why: "Findings", stalls: "Stalls", steal: "Stolen time", wakeups: "Wake-ups", io: "Disks", about: "About" };
  for (const section of document.querySelectorAll("section")) {
    addLink(byId("links"), names[section.id] ?? section.querySelector("h2").textContent, { at: section.id }, () => {
      Object.assign(goToSection(section.id), { tabIndex: -1 }).focus({ preventScroll: true });
    });
  }
}

function addLegend() {
  const used = new Set([KIND.match]);
  for (const lane of timeline.lanes) {
    for (let index = 0; index < lane.count; index++) used.add(lane.kindOf(index)).add(lane.stolen[index] ? KIND.stolen : KIND.match);
    if (lane.losses.length > 0) used.add(KIND.loss);
  }
  for (const kind of KIND_NAMES.filter((name) => used.has(KIND[name]))) {
    const entry = Object.assign(add(byId("legend"), "li"), { id: `legend-${kind}`, hidden: kind === "match" });
    add(entry, "i").style.background = `var(--${kind})`;
    entry.append(KINDS[kind]);
  }
}

function addControls() {
  const clicks = {
    "zoom-in": () => timeline.zoom(0.5), "zoom-out": () => timeline.zoom(2), "zoom-all": () => timeline.show(0, WHOLE),
    episode: () => timeline.showAround(...cases.get(state.chosen).episode), previous: () => goToMatch(-1), next: () => goToMatch(1),
  };
  for (const [id, action] of Object.entries(clicks)) byId(id).addEventListener("click", step(action));
  byId("search").addEventListener("input", () => {
    setQuery(byId("search").value);
    address.noteSoon();
  });
  byId("search").addEventListener("keydown", (event) => {
    if (event.key !== "Enter") return;
    step(() => {
      goToMatch(event.shiftKey ? -1 : 1);
      goToSection("timeline");
    })();
  });
  const point = (event) => {
    pointer = event?.pointerType === "mouse" && event.type === "pointermove" && event.buttons === 0 ? event : null;
    showTooltip();
  };
  for (const type of ["pointermove", "pointerleave", "pointerdown", "keydown"]) timeline.canvas.addEventListener(type, point);
  window.addEventListener("scroll", () => point(), { capture: true });
  const nav = document.querySelector("nav");
  const noteHeight = () => document.documentElement.style.setProperty("--nav-height", `${nav.offsetHeight}px`);
  new ResizeObserver(noteHeight).observe(nav);
  noteHeight();
}

function describeView() {
  const { from, to, pick } = timeline;
  return { case: state.chosen, from: Math.round(from), to: Math.round(to), pick: pick ? `${Math.round(pick.time)}@${pick.lane.id}` : "", q: state.query,
           sort: tables.some((table) => table.order) ? tables.map((table) => table.order).join("_") : "", at: state.section };
}

// An address with no view opens on the costliest finding.
function restoreView(given) {
  const [from, to] = ["from", "to"].map((name) => Number.parseFloat(given.get(name)));
  const hasRange = Number.isFinite(from) && Number.isFinite(to) && from < to;
  timeline.show(0, WHOLE);
  setCase(given.get("case") ?? (hasRange ? "" : "why.0"));
  setQuery(given.get("q") ?? "");
  if (hasRange) timeline.show(from, to);
  const [, time, lane] = /^(\d{1,19})@(.*)$/.exec(given.get("pick") ?? "") ?? [];
  timeline.pick = timeline.byId.has(lane) ? { lane: timeline.byId.get(lane), time: Number(time) } : null;
  if (timeline.pick?.time >= timeline.from && timeline.pick.time <= timeline.to) timeline.choose(timeline.pick.lane, timeline.pick.time);
  const orders = (given.get("sort") ?? "").split("_");
  tables.forEach((table, index) => Object.assign(table, { order: Number.parseInt(orders[index]) || 0 }).render());
  showView();
  goToSection(given.get("at"));
}

history.scrollRestoration = "manual";
addText();
addLegend();
addControls();
address = new Address(describeView, restoreView);
