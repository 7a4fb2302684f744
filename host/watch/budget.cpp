#include "host/watch/budget.h"

namespace tsync {

void Budget::close_second(const HostSecond& host, const Costs& costs) {
  constexpr double kHour = 3600e9;
  constexpr double kStandingPart = 0.85;  // of the budget; the rest is saved for trips
  const auto interval = static_cast<double>(host.interval);
  cpus_ = std::max(static_cast<double>(host.busy) / interval, static_cast<double>(host.cpus) / 2);
  const auto share_of = [&](std::int64_t cost) { return static_cast<double>(cost) / interval / cpus_; };
  spent_share_ = share_of(costs.own + (costs.ring_is_on ? costs.ring : 0) + costs.close_look);
  const double most_saved =
      std::max(share_ * cpus_ * kHour, 300e9);  // a trip costs a small host as much as a large one
  savings_ = std::clamp(savings_ + (share_ - spent_share_) * cpus_ * interval / most_saved, -1.0, 1.0);
  if (costs.is_quiet) polling_ += (std::min(share_of(costs.own), share_ / 4) - polling_) / 4;

  const double ring = share_of(costs.ring) / (kStandingPart * share_ - polling_);
  if (affords_ring_) {
    // After a trip the host is busier, partly with our own work, and the ring is wanted the most.
    const double allowed = costs.is_quiet ? 1 : 4;
    contrary_ = std::max(contrary_ + std::min(ring - allowed, 4.0) * interval / kNsPerSecond, 0.0);
  } else {
    contrary_ = ring < 0.7 ? contrary_ + interval / kNsPerSecond : 0;
  }
  ring_age_ = affords_ring_ ? ring_age_ + interval : 0;
  if (contrary_ < (affords_ring_ ? 10 : cheap_needed_)) return;
  if (affords_ring_) cheap_needed_ = ring_age_ > kHour / 6 ? 10 : std::min(2 * cheap_needed_, 600.0);
  affords_ring_ = !affords_ring_;
  contrary_ = 0;
}

std::int64_t Budget::poll_interval(std::int64_t cost) const {
  constexpr double kMostOfOneCpu = 0.002;
  const double share = std::min(0.15 * cpus_, kMostOfOneCpu / 0.01) * share_;
  return std::clamp(static_cast<std::int64_t>(static_cast<double>(cost) / share), 100 * kNsPerMs, kNsPerSecond);
}

}  // namespace tsync
