#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "common/base/ids.h"
#include "common/clock/time.h"

namespace tsync {

inline constexpr std::int64_t kUnknownError = -1;

// All in raw clock units.
struct SyncSample {
  std::int64_t time = 0;    // on the guest's clock
  std::int64_t offset = 0;  // host minus scaled guest
  std::uint64_t scaling = 1;
  std::uint64_t fraction = 0;          // binary places of `scaling`
  std::int64_t error = kUnknownError;  // the true host time is at most this far off

  bool operator==(const SyncSample&) const = default;
};

// The one place where guest time becomes host time. Its results equal trace-cmd's for the same
// TIME_SHIFT option wherever trace-cmd's 64-bit products do not overflow.
class TimeShift {
 public:
  static constexpr std::uint32_t kInterpolate = 1;

  TimeShift() = default;
  // Sorts each vCPU's samples, and keeps one of those with equal times.
  TimeShift(std::vector<std::vector<SyncSample>> vcpus, std::uint32_t flags);

  std::uint32_t flags() const { return flags_; }
  std::size_t vcpu_count() const { return vcpus_.size(); }
  std::span<const SyncSample> samples(std::size_t vcpu) const;

  // A vCPU with no samples keeps its time.
  HostStamp to_host(CpuId vcpu, GuestStamp stamp) const;

  // The bound on to_host's error; none outside the samples, or where they carry none.
  std::optional<HostTickCount> error(CpuId vcpu, GuestStamp stamp) const;
  bool has_bounds() const { return has_bounds_; }

 private:
  std::vector<std::vector<SyncSample>> vcpus_;
  std::uint32_t flags_ = 0;
  bool has_bounds_ = false;
};

}  // namespace tsync
