#include "host/session/stall_detector.h"

#include <utility>

namespace tsync {

StallDetector::StallDetector(const std::vector<std::int32_t>& threads, std::int64_t limit) : limit_(limit) {
  for (const auto thread : threads) threads_[thread] = {};
}

bool StallDetector::consider(std::int32_t thread, std::int64_t length) {
  if (length > (longest_ ? longest_->length : limit_)) longest_ = {thread, length};
  return length > limit_;
}

void StallDetector::note(std::int32_t thread, Change change, std::int64_t time) {
  const auto found = threads_.find(thread);
  if (found == threads_.end()) return;
  Thread& known = found->second;
  switch (change) {
    case Change::kWoken:  // which the kernel also says of a thread that had not yet left its CPU
      if (known.state == State::kAsleep) known = {State::kWaiting, time};
      if (known.state == State::kUnknown) known = {State::kPerhapsWaiting, time};
      return;
    case Change::kRuns:
      if (known.state == State::kWaiting || known.state == State::kPerhapsWaiting)
        consider(thread, time - known.since);
      known = {State::kRunning};
      return;
    case Change::kPreempted:
      known = {State::kWaiting, time};
      return;
    case Change::kSleeps:
      known = {State::kAsleep};
      return;
  }
}

void StallDetector::forget() {
  for (auto& [thread, known] : threads_) known = {};
}

std::optional<StallDetector::Stall> StallDetector::take(std::int64_t now) {
  for (auto& [thread, known] : threads_) {
    if (known.state == State::kWaiting && consider(thread, now - known.since)) known.state = State::kTold;
  }
  return std::exchange(longest_, std::nullopt);
}

}  // namespace tsync
