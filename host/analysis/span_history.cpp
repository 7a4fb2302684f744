#include "host/analysis/span_history.h"

#include "common/base/grow.h"
#include "host/analysis/wording.h"

namespace tsync {

void SpanHistory::add(const Vcpu& vcpu, const StateSpan& span) {
  constexpr std::size_t kMostSpans = 2048;
  auto& spans = grown_to(vcpus_, vcpu.index);
  if (spans.size() == kMostSpans) spans.pop_front();
  spans.push_back(span);
}

// Cut to `during`. What has been forgotten comes as unknown.
template <class Visit>
void SpanHistory::for_each(const Vcpu& vcpu, TimeSpan during, Visit visit) const {
  if (vcpu.index >= vcpus_.size() || vcpus_[vcpu.index].empty())
    return visit(StateSpan{during.first, during.last});
  const auto& spans = vcpus_[vcpu.index];
  if (spans.front().from > during.first)
    visit(StateSpan{during.first, std::min(spans.front().from, during.last)});
  auto at = std::partition_point(spans.begin(), spans.end(), [&](auto& s) { return s.to <= during.first; });
  for (; at != spans.end() && at->from < during.last; ++at) {
    StateSpan cut = *at;
    cut.from = std::max(cut.from, during.first);
    cut.to = std::min(cut.to, during.last);
    visit(cut);
  }
}

std::optional<SpanHistory::Recovery> SpanHistory::recovery(const Vcpu& vcpu, TimeSpan during) const {
  Recovery found{during.first, during.first};
  std::int64_t absent_since = during.first;
  std::int64_t longest = 0;
  bool known = true;
  for_each(vcpu, during, [&](const StateSpan& span) {
    known = known && span.state != VcpuState::kUnknown;
    if (span.state == VcpuState::kIdle) {
      found = {span.to, span.to};
      longest = 0;
    }
    if (!stands_still(span.state)) absent_since = span.to;
    if (span.to - absent_since <= longest) return;
    longest = span.to - absent_since;
    found.running = span.to;
  });
  return known ? std::optional(found) : std::nullopt;
}

SpanHistory::Summary SpanHistory::summarize(const Vcpu& vcpu, TimeSpan during) const {
  Summary summary;
  StallBuilder builder;
  for_each(vcpu, during, [&](const StateSpan& span) {
    summary.ns.in(span.state) += span.to - span.from;
    if (stands_still(span.state)) builder.extend(span);
  });
  summary.stall = builder.close(VcpuState::kGuest);
  return summary;
}

std::optional<Theft> SpanHistory::main_theft(const Vcpu& vcpu, TimeSpan during) const {
  const Summary summary = summarize(vcpu, during);
  return summary.stall.thefts.empty() ? std::nullopt : std::optional(summary.stall.thefts[0]);
}

std::string SpanHistory::describe(const VcpuModel& model, const Vcpu& vcpu, TimeSpan during) const {
  const Summary summary = summarize(vcpu, during);
  std::int64_t still = 0;
  for (const std::int64_t ns : summary.stall.ns) still += ns;
  const std::int64_t idle = summary.ns.in(VcpuState::kIdle);
  const std::int64_t unknown = summary.ns.in(VcpuState::kUnknown);
  const std::int64_t in_guest = during.last - during.first - still - idle - unknown;
  const std::int64_t most = std::max({still, idle, unknown, in_guest});
  if (most == unknown) return "the host's trace does not show what it did";
  if (most == still) return describe_causes(model, summary.stall);
  return most == idle ? "the vCPU was idle" : "the host let the vCPU run";
}

}  // namespace tsync
