#include "host/model/stall_builder.h"

#include <algorithm>

namespace tsync {

void StallBuilder::forget_thefts() {
  stall_.thefts.clear();
  if (!places_.empty()) places_.clear();
}

void StallBuilder::extend(const StateSpan& span) {
  const HostDuration length = span.time.length();
  if (!std::exchange(open_, true)) {
    stall_.time.first = span.time.first;
    stall_.in_state = {};
    stall_.throttled = longest_interrupt_ = {};
    stall_.throttle = Throttle::kNone;
    stall_.slept_in_vmm = stall_.woken_for = false;
    previous_ = {};
    forget_thefts();
  }
  stall_.time.last = span.time.last;
  stall_.reason = span.reason;
  stall_.in_state.in(span.state) += length;
  stall_.slept_in_vmm = stall_.slept_in_vmm || (span.state == VcpuState::kBlocked && span.in_vmm);
  if (span.state == VcpuState::kHostIrq && length > longest_interrupt_) {
    longest_interrupt_ = length;
    stall_.interrupt = span.holder;
  }
  if (is_runnable(span.state)) note_runnable(span);
  previous_ = span;
}

void StallBuilder::note_throttle(const StateSpan& span, Throttle kind) {
  stall_.throttled += span.time.length();
  stall_.throttle = std::max(stall_.throttle, kind);
  stall_.throttled_cpu = span.host_cpu;
}

void StallBuilder::note_runnable(const StateSpan& span) {
  constexpr std::chrono::milliseconds kLongestSlip(1);
  constexpr std::size_t kFewThefts = 8;
  const HostDuration length = span.time.length();
  if (tasks_[span.holder].kind == Task::Kind::kQuota) {
    stall_.quota = span.holder;
    return note_throttle(span, Throttle::kQuota);
  }
  // A CPU may be slow to wake or to reschedule. Only a scheduler that chose, and chose another, proves a limit.
  const bool passed_over = previous_.host_cpu == span.host_cpu &&
                           (span.state == VcpuState::kPreempted ||
                            (is_runnable(previous_.state) && tasks_.is_thread(previous_.holder)));
  const bool proves_limit =
      (passed_over || (span.state == VcpuState::kPreempted && stall_.in_state.runnable() == length)) &&
      (unit_.reaches(length, kLongestSlip) || stall_.throttle != Throttle::kNone);
  if (proves_limit && span.outranks_holder) return note_throttle(span, Throttle::kRealTime);
  if (proves_limit && span.holder == TaskId::kIdle) {
    // It could not have run before this either, whatever the CPU did then.
    stall_.throttled = stall_.in_state.runnable() - length;
    forget_thefts();
    return note_throttle(span, Throttle::kUnexplained);
  }
  if (span.holder <= TaskId::kIdle) return;

  auto& thefts = stall_.thefts;
  const auto few = thefts.begin() + static_cast<std::ptrdiff_t>(std::min(thefts.size(), kFewThefts));
  std::size_t place =
      std::find_if(thefts.begin(), few,
                   [&](auto& t) { return t.task == span.holder && t.host_cpu == span.host_cpu; }) -
      thefts.begin();
  if (place == kFewThefts)
    place = places_.try_emplace(std::uint64_t{raw(span.holder)} << 32 | raw(span.host_cpu), thefts.size())
                .first->second;
  if (place == thefts.size()) thefts.push_back({span.holder, span.host_cpu});
  thefts[place].length += length;
}

Stall& StallBuilder::close(VcpuState followed_by) {
  open_ = false;
  stall_.followed_by = followed_by;
  std::sort(stall_.thefts.begin(), stall_.thefts.end(), [](auto& a, auto& b) { return a.length > b.length; });
  return stall_;
}

}  // namespace tsync
