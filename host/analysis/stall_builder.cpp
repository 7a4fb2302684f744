#include "host/analysis/stall_builder.h"

#include <algorithm>

#include "common/base/units.h"

namespace tsync {
namespace {

// A CPU takes a while to wake for a thread, so only a long wait on an idle one points to a quota.
// A scheduler that turns to idle although the thread is runnable needs less to be believed.
constexpr std::int64_t kLongestWakeFromIdle = 10 * kNsPerMs;
constexpr std::int64_t kLongestSlip = kNsPerMs;

}  // namespace

void StallBuilder::forget_thefts() {
  stall_.thefts.clear();
  if (!places_.empty()) places_ = {};
}

void StallBuilder::extend(const StateSpan& span) {
  if (!std::exchange(open_, true)) {
    stall_.from = span.from;
    stall_.ns = {};
    stall_.throttled_ns = 0;
    stall_.slept_in_vmm = false;
    last_holder_ = kUnknownTask;
    forget_thefts();
  }
  stall_.to = span.to;
  stall_.reason = span.reason;
  stall_.ns.in(span.state) += span.to - span.from;
  stall_.slept_in_vmm = stall_.slept_in_vmm || (span.state == VcpuState::kBlocked && span.in_vmm);
  if (is_runnable(span.state)) note_runnable(span);
  last_holder_ = span.holder;
  last_cpu_ = span.host_cpu;
}

void StallBuilder::note_runnable(const StateSpan& span) {
  const std::int64_t length = span.to - span.from;
  if (span.holder == kIdleTask) {
    const bool passed_over =
        last_cpu_ == span.host_cpu && (last_holder_ > 0 || span.state == VcpuState::kPreempted);
    if (length < (passed_over ? kLongestSlip : kLongestWakeFromIdle)) return;
    // It could not have run before this either, whatever the CPU did then.
    stall_.throttled_ns = stall_.ns.runnable();
    stall_.idle_cpu = span.host_cpu;
    forget_thefts();
  } else if (span.holder > 0) {
    const auto [place, fresh] =
        places_.try_emplace(std::int64_t{span.holder} << 32 | span.host_cpu, stall_.thefts.size());
    if (fresh) stall_.thefts.push_back({span.holder, span.host_cpu});
    stall_.thefts[place->second].ns += length;
  }
}

const Stall& StallBuilder::close(VcpuState followed_by) {
  open_ = false;
  stall_.followed_by = followed_by;
  std::sort(stall_.thefts.begin(), stall_.thefts.end(), [](auto& a, auto& b) { return a.ns > b.ns; });
  return stall_;
}

}  // namespace tsync
