#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "common/clock/clocks.h"
#include "common/clock/time.h"

namespace tsync {

enum class Source : std::uint8_t { kKvm, kExit, kPtp, kContainment, kPtpKvm };  // journals hold these numbers

// From hearsay to direct observation.
inline constexpr std::array kSources = {Source::kKvm, Source::kPtpKvm, Source::kExit, Source::kPtp,
                                        Source::kContainment};

std::string_view name_of(Source source);

// The CPUID leaf of exit probes: in the hypervisor range, which even a TDX guest forwards, and used
// by no hypervisor.
inline constexpr std::uint32_t kProbeLeaf = 0x40007473;

// Every source yields the same kind of fact: when this vCPU's clock read `guest`, the host's clock
// read something from `earliest` to `latest`.
struct Bracket {
  GuestStamp guest;
  HostStamp earliest;
  HostStamp latest;
  Source source = Source::kPtp;

  HostTickCount width() const { return latest - earliest; }
  bool plausible() const;  // ordered, and within the range that the arithmetic covers
  bool operator==(const Bracket&) const = default;

  static void fields(auto& self, auto&& field) {
    field(1, self.guest.count);
    field(2, self.earliest.count);
    field(3, self.latest.count);
    field(4, self.source);
  }
};

// Host time in which the vCPU's clock may have stepped: an instant at which KVM was seen to set the
// clock, or a span in which nobody was watching. Outside these, the clock is known not to have stepped.
struct StepWindow {
  HostStamp from;
  HostStamp to;

  static void fields(auto& self, auto&& field) {
    field(1, self.from.count);
    field(2, self.to.count);
  }
};

struct Evidence {
  std::vector<Bracket> brackets;
  std::vector<StepWindow> steps;

  static void fields(auto& self, auto&& field) {
    field(1, self.brackets);
    field(2, self.steps);
  }
};

// What a bound assumes of a pair of clocks. A rate is host ticks per guest tick.
struct ClockModel {
  double min_rate = 1;  // the steady rate is one unknown number in this range
  double max_rate = 1;
  double wander = 0;             // the rate of the moment is at most this far from the steady one
  bool monotonic = false;        // a step never takes the guest's clock below a value that the guest has seen
  std::int64_t granularity = 0;  // host ticks lost when either side rounds a reading

  // None for a trace clock that cannot be synced, such as `counter`.
  static std::optional<ClockModel> of(Clock clock);
};

// KVM's own account: guest TSC = (host TSC * ratio >> fraction_bits) + offset, modulo 2^64.
struct KvmClock {
  std::int64_t offset = 0;
  std::uint64_t ratio = 1;
  std::uint32_t fraction_bits = 0;

  Bracket at(HostStamp host) const;
  bool operator==(const KvmClock&) const = default;
};

}  // namespace tsync
