#include "host/session/stall_watch.h"

#include <fcntl.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "common/base/units.h"

namespace tsync {

StallWatch::StallWatch()
    : instance_("mono"),
      ring_(instance_),
      switch_id_(instance_.id_of("sched/sched_switch")),
      previous_at_(instance_.offset_of("sched/sched_switch", "prev_pid")),
      state_at_(instance_.offset_of("sched/sched_switch", "prev_state")),
      next_at_(instance_.offset_of("sched/sched_switch", "next_pid")),
      woken_at_(instance_.offset_of("sched/sched_wakeup", "pid")) {
  instance_.write("options/overwrite", "1");
  for (const char* option : {"options/stacktrace", "options/userstacktrace"}) instance_.write(option, "0");
  for (const char* event : {"events/sched/sched_switch/enable", "events/sched/sched_wakeup/enable"})
    instance_.write(event, "1");
}

void StallWatch::follow(const std::vector<std::int32_t>& threads) {
  if (threads.empty()) return;  // an empty list would select every thread
  // Appended, since emptying the list would for a moment do the same.
  instance_.append("set_event_pid", fmt::format("{}\n", fmt::join(threads, " ")));

  instance_.set_tracing(true);
}

void StallWatch::take(const RawRecord& record, std::uint32_t cpu) {
  const PageLayout& layout = instance_.layout();
  const auto number = [&](std::uint32_t at, std::uint32_t size) {
    return at + size <= record.payload.size() ? load_sized(record.payload.data() + at, size, layout.big_endian)
                                              : 0;
  };
  const auto pid = [&](std::uint32_t at) { return Pid{static_cast<std::int32_t>(number(at, 4))}; };
  if (number(0, 2) != switch_id_) return seen_.push_back({{record.stamp}, CpuId{cpu}, pid(woken_at_)});
  seen_.push_back({{record.stamp},
                   CpuId{cpu},
                   pid(next_at_),
                   pid(previous_at_),
                   static_cast<std::int64_t>(number(state_at_, layout.long_size))});
}

std::int64_t StallWatch::feed(StallDetector& detector) {
  // CPUs are read one after another, so only what precedes the reading is known to be all there.
  const std::int64_t whole_until = steady_ns() - kNsPerMs;
  bool lost = false;
  for (std::uint32_t cpu = 0; cpu < ring_.cpu_count(); ++cpu)
    lost = ring_.drain(cpu, [&](const RawRecord& record) { take(record, cpu); }) || lost;
  if (lost) {
    seen_.clear();
    detector.forget();
  }
  std::stable_sort(seen_.begin(), seen_.end(), [](auto& a, auto& b) { return a.time < b.time; });
  auto next = seen_.begin();
  for (; next != seen_.end() && next->time.count <= whole_until; ++next) {
    next->previous ? detector.on_switch(next->time, next->cpu, *next->previous, next->state, next->thread)
                   : detector.on_wakeup(next->time, next->cpu, next->thread);
  }
  seen_.erase(seen_.begin(), next);
  return whole_until;
}

}  // namespace tsync
