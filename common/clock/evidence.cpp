#include "common/clock/evidence.h"

#include <array>

#include "common/clock/arithmetic.h"

namespace tsync {

std::string_view name_of(Source source) {
  constexpr std::array<std::string_view, 4> kNames = {"kvm", "exit", "ptp", "containment"};
  return kNames.at(static_cast<std::size_t>(source));
}

bool Bracket::plausible() const {
  return guest >= 0 && guest < kMaxStamp && earliest >= 0 && earliest <= latest && latest < kMaxStamp &&
         source <= Source::kContainment;
}

std::optional<ClockModel> ClockModel::of(std::string_view clock) {
  constexpr double kPpm = 1e-6;
  if (clock == "x86-tsc" || clock == "tsc2nsec") {
    return ClockModel{.min_rate = 0.25, .max_rate = 4, .granularity = 4};
  }
  ClockModel model{
      .min_rate = 1 - 1000 * kPpm, .max_rate = 1 + 1000 * kPpm, .monotonic = true, .granularity = 4};
  if (clock == "mono_raw" || clock == "local" || clock == "global" || clock == "perf") {
    model.wander = 0.25 * kPpm;  // both are fixed multiples of one oscillator
    return model;
  }
  if (clock == "mono" || clock == "boot" || clock == "tai") {
    model.wander = 1000 * kPpm;  // NTP may slew each side by 500 ppm
    return model;
  }
  return std::nullopt;
}

Bracket KvmClock::at(std::int64_t host_tsc) const {
  const UnsignedWide one = UnsignedWide{1} << fraction_bits;
  const auto scaled = UnsignedWide{static_cast<std::uint64_t>(host_tsc)} * ratio >> fraction_bits;
  const auto guest = static_cast<std::int64_t>(scaled + static_cast<std::uint64_t>(offset));
  // Scaling rounds down, so a scaled guest's tick spans several of the host's.
  const auto slack = ratio == one ? 0 : static_cast<std::int64_t>(one / ratio + 1);
  return {guest, host_tsc - slack, host_tsc + slack, Source::kKvm};
}

}  // namespace tsync
