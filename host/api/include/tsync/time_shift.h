#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "tsync/export.h"

namespace tsync::api {

// All in raw clock units.
struct SyncSample {
  std::int64_t time = 0;    // on the guest's clock
  std::int64_t offset = 0;  // host minus scaled guest
  std::uint64_t scaling = 1;
  std::uint64_t fraction = 0;  // binary places of `scaling`
  std::int64_t error = -1;     // the true host time is at most this far off; negative if not known
};

// Turns a guest's timestamps into the host's, as trace.dat's TIME_SHIFT option says to.
class TSYNC_API TimeShift {
 public:
  static constexpr std::uint32_t kInterpolate = 1;

  TimeShift(const std::vector<std::vector<SyncSample>>& samples_by_vcpu, std::uint32_t flags);

  std::uint32_t flags() const;
  std::size_t vcpu_count() const;
  std::vector<SyncSample> samples(std::size_t vcpu) const;  // by time

  // A vCPU with no samples keeps its time.
  std::int64_t ToHost(std::size_t vcpu, std::int64_t guest_time) const;
  // None outside the samples, or where they carry no bound.
  std::optional<std::int64_t> ErrorAt(std::size_t vcpu, std::int64_t guest_time) const;

 private:
  struct Data;
  std::shared_ptr<const Data> data_;
};

}  // namespace tsync::api
