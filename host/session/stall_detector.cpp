#include "host/session/stall_detector.h"

#include <algorithm>
#include <utility>

namespace tsync {

void StallDetector::follow(const std::vector<std::int32_t>& threads) {
  for (const auto thread : threads) scheduler_.tag(Pid{thread}, 0);
}

void StallDetector::on_switch(HostTime time, CpuId cpu, Pid previous, std::int64_t state, Pid next) {
  // It was running unseen, so it has not waited.
  if (waiting_.erase(previous) > 0 || scheduler_.cpu(cpu).pid != previous)
    scheduler_.on_running(time, cpu, previous, TaskId::kUnknown);
  scheduler_.on_switch(time, cpu,
                       {previous, state, kOrdinaryPriority, next, TaskId::kUnknown, kOrdinaryPriority});
}

void StallDetector::on_wakeup(HostTime time, CpuId cpu, Pid thread) { scheduler_.on_wakeup(time, thread, cpu); }

void StallDetector::moved(Scheduler::Thread& thread, const Scheduler::Stay& left, Scheduler::Trust) {
  if (thread.queued())
    return void(waiting_.try_emplace(
        thread.pid, Waiting{thread.since, thread.cpu, left.state != Scheduler::State::kUnknown}));
  auto wait = waiting_.extract(thread.pid);
  if (wait && thread.state == Scheduler::State::kRunning) consider(thread.pid, wait.mapped(), thread.since);
}

void StallDetector::consider(Pid thread, Waiting& wait, HostTime now) {
  if (now - wait.since > limit_ && !std::exchange(wait.told, true))
    found_.push_back({thread, now - wait.since, wait.since, wait.cpu});
}

void StallDetector::forget() {
  for (std::uint32_t cpu = 0; cpu < kMaxCpus; ++cpu) {
    scheduler_.begin_gap(known_until_, CpuId{cpu});
    scheduler_.end_gap(known_until_, CpuId{cpu});
  }
}

std::vector<StallDetector::Stall> StallDetector::take(HostTime now) {
  known_until_ = now;
  for (auto& [thread, wait] : waiting_) {
    if (wait.sure) consider(thread, wait, now);
  }
  std::sort(found_.begin(), found_.end(), [](auto& a, auto& b) { return a.length > b.length; });
  return std::exchange(found_, {});
}

bool StallDetector::goes_on(const Stall& stall) const {
  const auto found = waiting_.find(stall.thread);
  return found != waiting_.end() && found->second.since == stall.since;
}

bool StallDetector::undecided_about(HostTime time) const {
  return known_until_ < time || std::any_of(waiting_.begin(), waiting_.end(), [&](auto& entry) {
           return entry.second.sure && !entry.second.told && entry.second.since <= time;
         });
}

}  // namespace tsync
