#include "common/clock/time_shift.h"

#include <algorithm>

#include "common/clock/arithmetic.h"

namespace tsync {
namespace {

// The first of the two samples that serve `time`; the end pairs also serve what lies beyond them.
const SyncSample* pair_for(std::span<const SyncSample> samples, std::int64_t time) {
  const auto after = std::upper_bound(samples.begin() + 1, samples.end() - 1, time,
                                      [](std::int64_t t, const SyncSample& sample) { return t < sample.time; });
  return &*(after - 1);
}

// Wraps instead of overflowing: only a damaged file gets that far.
Wide product(Wide a, Wide b) {
  return static_cast<Wide>(static_cast<UnsignedWide>(a) * static_cast<UnsignedWide>(b));
}

}  // namespace

TimeShift::TimeShift(std::vector<std::vector<SyncSample>> vcpus, std::uint32_t flags)
    : vcpus_(std::move(vcpus)), flags_(flags) {
  for (auto& samples : vcpus_) {
    std::stable_sort(samples.begin(), samples.end(), [](auto& a, auto& b) { return a.time < b.time; });
    samples.erase(
        std::unique(samples.begin(), samples.end(), [](auto& a, auto& b) { return a.time == b.time; }),
        samples.end());
    has_bounds_ =
        has_bounds_ || std::any_of(samples.begin(), samples.end(), [](auto& s) { return s.error >= 0; });
  }
}

std::span<const SyncSample> TimeShift::samples(std::size_t vcpu) const {
  return vcpu < vcpus_.size() ? std::span(vcpus_[vcpu]) : std::span<const SyncSample>();
}

HostStamp TimeShift::to_host(CpuId vcpu, GuestStamp stamp) const {
  const std::int64_t guest_time = stamp.count;
  const auto all = samples(raw(vcpu));
  if (all.empty()) return {guest_time};
  if (all.size() == 1) return {static_cast<std::int64_t>(Wide{guest_time} + all[0].offset)};

  const SyncSample* pair = pair_for(all, guest_time);
  UnsignedWide host =
      UnsignedWide{static_cast<std::uint64_t>(guest_time)} * pair->scaling >> (pair->fraction & 127);
  host += static_cast<UnsignedWide>(pair->offset);
  if ((flags_ & kInterpolate) != 0 && pair[0].offset != pair[1].offset) {
    const Wide span = Wide{pair[1].time} - pair[0].time;
    const Wide rise = product(Wide{guest_time} - pair[0].time, Wide{pair[1].offset} - pair[0].offset);
    // Truncates toward zero, as trace-cmd does.
    host += static_cast<UnsignedWide>(static_cast<Wide>(static_cast<UnsignedWide>(rise) + span / 2) / span);
  }
  return {static_cast<std::int64_t>(host)};
}

std::optional<HostTickCount> TimeShift::error(CpuId vcpu, GuestStamp stamp) const {
  const std::int64_t guest_time = stamp.count;
  const auto all = samples(raw(vcpu));
  if (!has_bounds_ || all.size() < 2 || guest_time < all.front().time || guest_time > all.back().time)
    return std::nullopt;
  const SyncSample* pair = pair_for(all, guest_time);
  for (const SyncSample& sample : {pair[0], pair[1]}) {
    if (guest_time == sample.time && sample.error >= 0) return HostTickCount{sample.error};
  }
  if (pair[0].error < 0 || pair[1].error < 0) return std::nullopt;
  const Wide rise = product(Wide{guest_time} - pair[0].time, Wide{pair[1].error} - pair[0].error);
  const std::int64_t rounding = pair[0].offset == pair[1].offset ? 0 : 2;  // to_host's, when it interpolates
  return HostTickCount{saturate(pair[0].error + divide_up(rise, Wide{pair[1].time} - pair[0].time) + rounding)};
}

}  // namespace tsync
