#include "common/clock/clocks.h"

#include <algorithm>
#include <array>

namespace tsync {
namespace {

using enum ClockTraits::Source;

// In the order of Clock. `uptime` counts in USER_HZ.
constexpr auto kClockTraits = std::to_array<ClockTraits>({{"local", 1, kOscillator},
                                                          {"global", 1, kOscillator},
                                                          {"perf", 1, kOscillator},
                                                          {"mono_raw", 1, kOscillator},
                                                          {"mono", 1, kSteered},
                                                          {"boot", 1, kSteered},
                                                          {"tai", 1, kSteered},
                                                          {"x86-tsc", 0, kTsc},
                                                          {"tsc2nsec", 0, kTsc},
                                                          {"uptime", 10'000'000, kUnfit},
                                                          {"", 0, kUnfit}});

}  // namespace

const ClockTraits& traits_of(Clock clock) { return kClockTraits.at(static_cast<std::size_t>(clock)); }

Clock clock_named(std::string_view name) {
  if (name.empty()) return Clock::kLocal;
  const auto* found =
      std::find_if(kClockTraits.begin(), kClockTraits.end() - 1, [&](auto& each) { return each.name == name; });
  return static_cast<Clock>(found - kClockTraits.begin());
}

}  // namespace tsync
