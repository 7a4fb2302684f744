#include "host/watch/budget.h"

namespace tsync {

void Budget::close_second(const HostSecond& host, const Costs& costs) {
  constexpr double kHour = 3600e9;
  constexpr double kStandingPart = 0.85;  // of the budget; the rest is saved for trips
  const auto interval = static_cast<double>(host.interval);
  cpus_ = std::max(static_cast<double>(host.busy) / interval, static_cast<double>(host.cpus) / 2);
  const auto share_of = [&](std::int64_t cost) { return static_cast<double>(cost) / interval / cpus_; };
  spent_share_ = share_of(costs.own + (costs.ring_is_on ? costs.ring : 0) + costs.close_look);
  savings_ = std::clamp(savings_ + (1 - spent_share_ / share_) * interval / kHour, -0.1, 1.0);
  if (costs.is_quiet) polling_ += (std::min(share_of(costs.own), share_ / 2) - polling_) / 4;

  const double ring = share_of(costs.ring) / (kStandingPart * share_ - polling_);
  contrary_ = (affords_ring_ ? ring > 1 : ring < 0.6) ? contrary_ + host.interval : 0;
  if (contrary_ < (affords_ring_ ? 2500 * kNsPerMs : 20 * kNsPerSecond)) return;
  affords_ring_ = !affords_ring_;
  contrary_ = 0;
}

std::int64_t Budget::poll_interval(std::int64_t cost) const {
  constexpr double kMostOfOneCpu = 0.002;
  const double share = std::min(0.15 * cpus_, kMostOfOneCpu / 0.01) * share_;
  return std::clamp(static_cast<std::int64_t>(static_cast<double>(cost) / share), 100 * kNsPerMs, kNsPerSecond);
}

}  // namespace tsync
