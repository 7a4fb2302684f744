#include "common/clock/evidence.h"

#include <array>

#include "common/clock/arithmetic.h"

namespace tsync {

std::string_view name_of(Source source) {
  constexpr std::array<std::string_view, kSources.size()> kNames = {"kvm", "exit", "ptp", "containment",
                                                                    "ptp-kvm"};
  return kNames.at(static_cast<std::size_t>(source));
}

bool Bracket::plausible() const {
  return guest.count >= 0 && guest.count < kMaxStamp && earliest.count >= 0 && earliest <= latest &&
         latest.count < kMaxStamp && static_cast<std::size_t>(source) < kSources.size();
}

std::optional<ClockModel> ClockModel::of(Clock clock) {
  const ClockTraits::Source source = traits_of(clock).source;
  constexpr double kPpm = 1e-6;
  if (source == ClockTraits::Source::kTsc) {
    return ClockModel{.min_rate = 0.25, .max_rate = 4, .granularity = 4};
  }
  ClockModel model{
      .min_rate = 1 - 1000 * kPpm, .max_rate = 1 + 1000 * kPpm, .monotonic = true, .granularity = 4};
  if (source == ClockTraits::Source::kOscillator) {
    model.wander = 0.25 * kPpm;  // both are fixed multiples of one oscillator
    return model;
  }
  if (source == ClockTraits::Source::kSteered) {
    model.wander = 1000 * kPpm;  // NTP may slew each side by 500 ppm
    return model;
  }
  return std::nullopt;
}

Bracket KvmClock::at(HostStamp host) const {
  const std::int64_t host_tsc = host.count;
  const UnsignedWide one = UnsignedWide{1} << fraction_bits;
  const auto scaled = UnsignedWide{static_cast<std::uint64_t>(host_tsc)} * ratio >> fraction_bits;
  const auto guest = static_cast<std::int64_t>(scaled + static_cast<std::uint64_t>(offset));
  // Scaling rounds down, so a scaled guest's tick spans several of the host's.
  const auto slack = ratio == one ? 0 : static_cast<std::int64_t>(one / ratio + 1);
  return {{guest}, {host_tsc - slack}, {host_tsc + slack}, Source::kKvm};
}

}  // namespace tsync
