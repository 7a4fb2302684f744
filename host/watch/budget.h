#pragma once

#include <algorithm>

#include "common/base/units.h"
#include "host/live/host_counters.h"

namespace tsync {

// Decides which tiers can be afforded. All costs are CPU time, in nanoseconds. The budget is a share of the
// time that the host's CPUs are busy, or of half the machine where that is more.
class Budget {
 public:
  struct Costs {
    std::int64_t own = 0;   // of this process and its readers, by the kernel's count
    std::int64_t ring = 0;  // whether or not it is on
    bool ring_is_on = false;
    std::int64_t close_look = 0;
    bool is_quiet = true;  // nothing has tripped, so that `own` is what polling costs
  };

  explicit Budget(double share) : share_(share) {}

  void close_second(const HostSecond& host, const Costs& costs);

  // It is given up once it has overdrawn ten seconds' worth, and taken up again after ten cheap seconds, or,
  // since that is dear too, twice as many as last time if it did not last long.
  bool affords_ring() const { return affords_ring_; }
  // These draw on what quiet times have saved. The ring's rounds are cheap and come first, so they alone may
  // borrow.
  bool affords_round() const { return savings_ > -0.5; }
  bool affords_close_look(bool is_needed) const { return savings_ > (is_needed ? 0 : 0.7); }
  // Between polls, if one costs that much.
  std::int64_t poll_interval(std::int64_t cost) const;

  double spent_share() const { return spent_share_; }

 private:
  double share_;
  double cpus_ = 0.5;   // that the share is of
  double savings_ = 1;  // of the most that can be saved
  double polling_ = 0;  // its share
  double spent_share_ = 0;
  bool affords_ring_ = true;
  double cheap_needed_ = 5;
  double ring_age_ = 0;
  double contrary_ = 0;  // the seconds that speak against that
};

}  // namespace tsync
