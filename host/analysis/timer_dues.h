#pragma once

#include <algorithm>
#include <optional>
#include <unordered_map>

#include "common/clock/arithmetic.h"
#include "common/clock/time.h"

namespace tsync {

// When one guest's high-resolution timers were due. Their clock counts nanoseconds, so the timeline must too.
class TimerDues {
 public:
  void start(std::int64_t timer, std::int64_t expires) {
    constexpr std::size_t kMostTimers = 1 << 17;  // cancelled ones stay until they start again
    if (expiries_.size() >= kMostTimers) forget();
    expiries_[timer] = expires;
  }
  void forget() { expiries_.clear(); }

  // `now` is the timer's own clock, which the kernel read between `entered` and `expired`. If the vCPU
  // was preempted in there, earlier expiries tell where.
  std::optional<HostTime> expire(std::int64_t timer, std::int64_t now, HostTime entered, HostTime expired) {
    const std::int64_t irq_entry = entered.count;
    const std::int64_t time = expired.count;
    constexpr std::int64_t kSlewDivisor = 1000;  // NTP may slew each side by 500 ppm
    const Wide carried = offset_ + (Wide{time} - offset_time_) / kSlewDivisor;
    offset_ = std::clamp(carried, Wide{std::min(irq_entry, time)} - now, Wide{time} - now);
    offset_time_ = time;
    const auto found = expiries_.extract(timer);
    if (found.empty()) return std::nullopt;
    return HostTime{saturate(std::clamp<Wide>(found.mapped() + offset_, 0, std::max<std::int64_t>(time, 0)))};
  }

 private:
  std::unordered_map<std::int64_t, std::int64_t> expiries_;
  Wide offset_ = Wide{1} << 80;  // the timeline minus the timers' clock
  std::int64_t offset_time_ = 0;
};

}  // namespace tsync
