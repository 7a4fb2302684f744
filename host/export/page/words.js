// The page's data, and its times as text. Times count from the page's start, in nanoseconds or cycles.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const WHOLE = Math.max(data.length, 1);

// Every name is set as text, never as markup.
function add(parent, tag, text = "", className = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  if (className) element.className = className;
  return element;
}

const countText = (count) => Math.round(count).toLocaleString("en");
const plural = (count, noun) => `${countText(count)} ${noun}${count === 1 ? "" : "s"}`;

function lengthText(length) {
  if (data.inCycles) return plural(Math.round(length), "cycle");
  const [size, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([each]) => length >= each) ?? [1, "ns"];
  return `${Number((length / size).toPrecision(3))} ${unit}`;
}

// As `report` prints it.
function traceTimeText(time) {
  const stamp = BigInt(data.origin) + BigInt(Math.round(time));
  return data.inCycles ? `${stamp}` : `${stamp / 1000000000n}.${`${stamp % 1000000000n}`.padStart(9, "0")}`;
}

// Empty if the recording has no wall clock.
function utcText(time, withDate = false) {
  if (data.wall === null) return "";
  const moment = new Date(Number((BigInt(data.wall) + BigInt(Math.round(time))) / 1000000n)).toISOString();
  return `${withDate ? `${moment.slice(0, 10)} ` : ""}${moment.slice(11, 23)} UTC`;
}

const momentText = (time, withDate) => utcText(time, withDate) || `${lengthText(time)} into the recording`;

function tickText(time, step) {
  if (data.inCycles) return `+${countText(time)}`;
  return `+${(time / 1e9).toFixed(Math.min(Math.max(9 - Math.floor(Math.log10(step)), 0), 9))} s`;
}

// A number finds a pid, or a CPU, and not the longer numbers that contain it. Every word must be there.
function matcherFor(query) {
  const tests = query.toLowerCase().split(/\s+/).filter(Boolean).map((word) => {
    const whole = /^\d+$/.test(word) && new RegExp(`(?<![\\w.,])${word}(?![\\w%]|[.,]\\d| (%|[mµn]?s\\b))`);
    return (text) => (whole ? whole.test(text) : text.includes(word));
  });
  return tests.length === 0 ? null : (text) => tests.every((test) => test(text.toLowerCase()));
}
