#pragma once

#include <cstdint>
#include <string_view>

namespace tsync {

// ftrace's clocks. kTsc2Nsec is the TSC in a file that has its rate.
enum class Clock : std::uint8_t {
  kLocal,
  kGlobal,
  kPerf,
  kMonoRaw,
  kMono,
  kBoot,
  kTai,
  kTsc,
  kTsc2Nsec,
  kUptime,
  kOther
};

struct ClockTraits {
  enum class Source : std::uint8_t {
    kTsc,
    kOscillator,  // a fixed multiple of the machine's oscillator
    kSteered,     // by NTP
    kUnfit,       // too coarse to sync, or no time at all
  };

  std::string_view name;
  std::int64_t tick_ns;  // 0 if the clock does not tell
  Source source;
};

const ClockTraits& traits_of(Clock clock);
// A file that names no clock has the kernel's default.
Clock clock_named(std::string_view name);
// The one that the kernel stamps with.
inline Clock kernel_clock(Clock clock) { return clock == Clock::kTsc2Nsec ? Clock::kTsc : clock; }

}  // namespace tsync
