#include "host/analysis/span_history.h"

#include "common/base/grow.h"

namespace tsync {

void SpanHistory::add(const Vcpu& vcpu, const StateSpan& span) {
  constexpr std::size_t kMostSpans = 2048;
  auto& spans = grown_to(vcpus_, vcpu.id);
  if (spans.size() == kMostSpans) spans.pop_front();
  spans.push_back(span);
}

// Cut to `during`. What has been forgotten comes as unknown.
template <class Visit>
void SpanHistory::for_each(const Vcpu& vcpu, TimeSpan during, Visit visit) const {
  if (raw(vcpu.id) >= vcpus_.size() || vcpus_[raw(vcpu.id)].empty()) return visit(StateSpan{during});
  const auto& spans = vcpus_[raw(vcpu.id)];
  if (spans.front().time.first > during.first)
    visit(StateSpan{{during.first, std::min(spans.front().time.first, during.last)}});
  auto at =
      std::partition_point(spans.begin(), spans.end(), [&](auto& s) { return s.time.last <= during.first; });
  for (; at != spans.end() && at->time.first < during.last; ++at) {
    StateSpan cut = *at;
    cut.time = cut.time & during;
    visit(cut);
  }
}

std::optional<SpanHistory::Recovery> SpanHistory::recovery(const Vcpu& vcpu, TimeSpan during) const {
  Recovery found{during.first, during.first};
  HostTime absent_since = during.first;
  HostDuration longest;
  bool known = true;
  for_each(vcpu, during, [&](const StateSpan& span) {
    const HostTime end = span.time.last;
    known = known && span.state != VcpuState::kUnknown;
    if (span.state == VcpuState::kIdle) {
      found = {end, end};
      longest = {};
    }
    if (!stands_still(span.state)) absent_since = end;
    if (end - absent_since <= longest) return;
    longest = end - absent_since;
    found.running = end;
  });
  return known ? std::optional(found) : std::nullopt;
}

HostActivity SpanHistory::activity(const Model& model, const Vcpu& vcpu, TimeSpan during) const {
  StallBuilder builder(model.tasks(), model.unit());
  std::array<HostDuration, 4> times;  // in the order of Mostly
  for_each(vcpu, during, [&](const StateSpan& span) {
    if (stands_still(span.state)) builder.extend(span);
    if (span.state == VcpuState::kUnknown) times[0] += span.time.length();
    if (stands_still(span.state)) times[1] += span.time.length();
    if (span.state == VcpuState::kIdle) times[2] += span.time.length();
  });
  times[3] = during.length() - times[0] - times[1] - times[2];
  return {static_cast<HostActivity::Mostly>(std::max_element(times.begin(), times.end()) - times.begin()),
          StallParts::of(model, builder.close(VcpuState::kGuest))};
}

}  // namespace tsync
