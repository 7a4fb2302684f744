// The timeline's rows of spans.

// From the top of a column of pixels to its bottom. The style sheet has a colour for each.
const KINDS = {
  idle: "idle", guest: "running guest code", running: "on a host CPU", task: "a task", vcpu: "a vCPU's thread",
  mixed: "mixed", unknown: "not known", hypervisor: "in the hypervisor (KVM)", vmm: "in the VMM (such as QEMU)",
  host_irq: "host interrupt", blocked: "blocked", stolen: "ready, but kept waiting", loss: "events lost", match: "found by the search",
};
const KIND_NAMES = Object.keys(KINDS);
const KIND = Object.fromEntries(KIND_NAMES.map((name, index) => [name, index]));
const labelKinds = Uint8Array.from(data.labels, ([, kind]) => KIND[kind]);

class Lane {
  // See Lanes::spans_of.
  constructor({ spans, ...facts }) {
    Object.assign(this, facts);
    const most = spans.length / 2;
    this.edges = new Float64Array(most + 1);
    this.labels = new Uint32Array(most);
    this.merged = new Uint32Array(most);
    this.stolen = new Uint8Array(most);
    this.count = 0;
    for (let at = 0; at < spans.length; this.count++) {
      this.edges[this.count + 1] = this.edges[this.count] + spans[at++];
      const label = spans[at++];
      this.labels[this.count] = label < 0 ? ~label : label;
      if (label >= 0) continue;
      this.merged[this.count] = spans[at++];
      this.stolen[this.count] = spans[at++];
    }
  }

  // `count` if that is past its end.
  spanAt(time) {
    let low = 0;
    for (let high = this.count; low < high; ) {
      const middle = (low + high) >> 1;
      if (this.edges[middle + 1] <= time) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  // Of the part that was not stolen, if it is a merged one.
  kindOf(index) {
    const kind = labelKinds[this.labels[index]];
    return kind === KIND.stolen && this.merged[index] ? KIND.mixed : kind;
  }

  describe(time) {
    const extent = (from, to) => `${lengthText(to - from)} from ${[utcText(from), `${traceTimeText(from)} in the trace`].filter(Boolean).join(", ")}`;
    const loss = this.losses.find(([from, to]) => time >= from && time <= to);
    if (loss) return [this.name, "The kernel lost events, so what happened here is not known", extent(...loss)];
    const index = this.spanAt(time);
    if (index === this.count) return [this.name, this.blank ?? "Nothing was recorded here"];
    const [text] = data.labels[this.labels[index]];
    const stolen = this.stolen[index] ? `; kept waiting ${this.stolen[index]} % of the time` : "";
    return [this.name, this.merged[index] ? `${plural(this.merged[index], "short span")} merged, among them ${text}${stolen}` : text,
            extent(this.edges[index], this.edges[index + 1])];
  }
}

// What a search finds: the rows that it names, and in the others the spans.
class Found {
  constructor(lanes, matches) {
    this.rows = new Map();
    this.spans = [];
    this.length = 0;
    const plain = Uint8Array.from(data.labels, ([text]) => matches(text));
    for (const lane of lanes) {
      if (matches(lane.name)) {
        this.rows.set(lane, null);
        continue;
      }
      // "vm1 postgres" finds that task in that VM's rows.
      const hits = plain.slice();
      for (const label of new Set(lane.labels.subarray(0, lane.count))) hits[label] ||= matches(`${lane.machine} ${data.labels[label][0]}`);
      for (let index = 0; index < lane.count; index++) {
        if (!hits[lane.labels[index]]) continue;
        this.rows.set(lane, hits);
        this.spans.push({ lane, index, from: lane.edges[index] });
        this.length += lane.edges[index + 1] - lane.edges[index];
      }
    }
    this.spans.sort((a, b) => a.from - b.from);
  }
}
