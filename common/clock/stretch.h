#pragma once

#include <optional>
#include <span>
#include <vector>

#include "common/clock/arithmetic.h"
#include "common/clock/evidence.h"

namespace tsync {

// A Bracket as bare numbers, for the geometry in this folder, which has one clock on each axis.
struct Gate {
  std::int64_t guest = 0;
  std::int64_t earliest = 0;
  std::int64_t latest = 0;
  Source source = Source::kPtp;

  std::int64_t width() const { return latest - earliest; }
};

// Host ticks per guest tick, in fixed point.
struct RateRange {
  static constexpr int kFractionBits = 60;
  Wide min = 0;
  Wide max = 0;

  static RateRange assumed_by(const ClockModel& model);
  bool empty() const { return min > max; }
  RateRange operator&(const RateRange& other) const {
    return {std::max(min, other.min), std::min(max, other.max)};
  }
};

struct HostInterval {
  std::int64_t earliest = 0;
  std::int64_t latest = 0;

  std::int64_t middle() const { return earliest + (latest - earliest) / 2; }
  HostInterval operator|(const HostInterval& other) const {
    return {std::min(earliest, other.earliest), std::max(latest, other.latest)};
  }
};

// The steady rates that agree with all the brackets, which ascend by guest time, with no repeats.
// An empty range proves that the clock stepped among them.
RateRange feasible_rates(std::span<const Gate> brackets, const ClockModel& model);

// Time in which a vCPU's clock did not step, as the envelope of every clock map that fits its brackets.
class Stretch {
 public:
  // Takes brackets as feasible_rates does, and a range that is not empty.
  Stretch(std::vector<Gate> brackets, RateRange rates, const ClockModel& model);

  // The envelope is straight between these, and beyond the outer ones.
  const std::vector<Gate>& corners() const { return corners_; }
  HostInterval at(std::int64_t guest) const;

  // Wider than at(), but a straight line on each side of `pivot`.
  HostInterval fanned_from(std::int64_t pivot, std::int64_t guest) const;

 private:
  HostInterval carry(const Gate& from, std::int64_t guest) const;
  void tighten_by_rate();
  void tighten_to_hulls();
  void widen_by_wander(Wide wander);

  std::vector<Gate> corners_;
  RateRange slopes_;
};

}  // namespace tsync
