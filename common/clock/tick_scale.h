#pragma once

#include <cstdint>

#include "common/clock/arithmetic.h"

namespace tsync {

// Ticks to nanoseconds, as trace.dat's TSC2NSEC option has it. A multiplier of 0 converts nothing.
struct TickScale {
  std::uint64_t multiplier = 0;  // a file holds 31 bits of it
  std::uint32_t shift = 0;
  std::uint64_t start = 0;  // the clock's value when recording began; never applied

  static TickScale from_frequency(std::uint64_t hertz) {
    std::uint32_t shift = 63;
    const auto multiplier = [&] { return divide_up(Wide{1'000'000'000} << shift, hertz); };
    while (multiplier() >> 63 != 0) --shift;
    return {static_cast<std::uint64_t>(multiplier()), shift};
  }

  explicit operator bool() const { return multiplier != 0; }

  std::int64_t to_ns(std::int64_t ticks) const {
    if (multiplier == 0) return ticks;
    return static_cast<std::int64_t>(Wide{ticks} * multiplier >> shift);
  }

  // Rounds up, and covers the rounding of to_ns.
  std::int64_t error_to_ns(std::int64_t ticks) const {
    return multiplier == 0 || ticks == 0 ? ticks : saturate((Wide{ticks} * multiplier >> shift) + 1);
  }

  static void fields(auto& self, auto&& field) {
    field(1, self.multiplier);
    field(2, self.shift);
    field(3, self.start);
  }
};

}  // namespace tsync
