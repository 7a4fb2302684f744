#pragma once

#include "host/timeline/machine.h"

namespace tsync {

// One of a machine's own clocks against the timeline, as far as its anchors tell. Between two anchors that
// disagree the clock stepped, nobody knows when, and so it has no reading there. Readings are nanoseconds.
class OwnClock {
 public:
  enum class Kind { kWall, kLog };  // the second is dmesg's
  struct Step {
    TimeSpan within;
    std::int64_t ns;
  };

  OwnClock(const Machine& machine, Kind kind);

  bool known() const { return !pieces_.empty(); }
  std::optional<std::int64_t> reading_at(HostTime time) const;
  // Also just after the last anchor before a step, as where a pause begins: there it is the clock's course so
  // far.
  std::optional<std::int64_t> reading_near(HostTime time) const;
  // Each time at which the clock may have read that: none if it skipped the reading, and two if it went back.
  std::vector<TimeSpan> times_of(std::int64_t reading) const;
  std::vector<Step> steps() const;

 private:
  struct Piece {
    TimeSpan span;
    std::int64_t lead;        // of the clock over the timeline
    HostDuration ran_before;  // at most, since the piece before: a machine that is paused does not
  };

  void add(HostTime time, std::int64_t reading, Wide monotonic_ns);
  void add_anchors(const MachineFile& file, std::int64_t Anchor::*clock);

  std::vector<Piece> pieces_;
  std::int64_t latest_reading_ = 0;
  Wide latest_monotonic_ = 0;
};

}  // namespace tsync
