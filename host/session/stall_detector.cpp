#include "host/session/stall_detector.h"

#include <algorithm>
#include <utility>

namespace tsync {

void StallDetector::follow(const std::vector<std::int32_t>& threads) {
  std::map<std::int32_t, Thread> followed;
  for (const auto thread : threads) followed[thread] = threads_[thread];
  threads_ = std::move(followed);
}

bool StallDetector::consider(std::int32_t id, const Thread& thread, std::int64_t now) {
  if (now - thread.since <= limit_) return false;
  found_.push_back({id, now - thread.since, thread.since, thread.cpu});
  return true;
}

void StallDetector::note(std::int32_t thread, Change change, std::int64_t time, std::uint32_t cpu) {
  const auto found = threads_.find(thread);
  if (found == threads_.end()) return;
  Thread& known = found->second;
  switch (change) {
    case Change::kWoken:  // which the kernel also says of a thread that had not yet left its CPU
      if (known.state == State::kAsleep) known = {State::kWaiting, time, cpu};
      if (known.state == State::kUnknown) known = {State::kPerhapsWaiting, time, cpu};
      return;
    case Change::kRuns:
      if (known.state == State::kWaiting || known.state == State::kPerhapsWaiting)
        consider(thread, known, time);
      known = {State::kRunning};
      return;
    case Change::kPreempted:
      known = {State::kWaiting, time, cpu};
      return;
    case Change::kSleeps:
      known = {State::kAsleep};
      return;
  }
}

void StallDetector::forget() {
  for (auto& [thread, known] : threads_) known = {};
}

std::vector<StallDetector::Stall> StallDetector::take(std::int64_t now) {
  known_until_ = now;
  for (auto& [thread, known] : threads_) {
    if (known.state == State::kWaiting && consider(thread, known, now)) known.state = State::kTold;
  }
  std::sort(found_.begin(), found_.end(), [](auto& a, auto& b) { return a.length > b.length; });
  return std::exchange(found_, {});
}

bool StallDetector::goes_on(const Stall& stall) const {
  const auto found = threads_.find(stall.thread);
  return found != threads_.end() && found->second.state == State::kTold && found->second.since == stall.since;
}

bool StallDetector::undecided_about(std::int64_t time) const {
  return known_until_ < time || std::any_of(threads_.begin(), threads_.end(), [&](auto& entry) {
           return entry.second.state == State::kWaiting && entry.second.since <= time;
         });
}

}  // namespace tsync
