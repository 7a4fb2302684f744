#include "tsync/time_shift.h"

#include "host/api/public_samples.h"

namespace tsync::api {

namespace {

CpuId as_cpu(std::size_t vcpu) { return static_cast<CpuId>(std::min<std::size_t>(vcpu, UINT32_MAX)); }

}  // namespace

struct TimeShift::Data {
  tsync::TimeShift shift;
};

TimeShift::TimeShift(const std::vector<std::vector<SyncSample>>& samples_by_vcpu, std::uint32_t flags) {
  std::vector<std::vector<tsync::SyncSample>> vcpus;
  for (const auto& samples : samples_by_vcpu) {
    vcpus.emplace_back();
    for (const SyncSample& s : samples)
      vcpus.back().push_back({s.time, s.offset, s.scaling, s.fraction, s.error});
  }
  data_ = std::make_shared<Data>(Data{{std::move(vcpus), flags}});
}

std::uint32_t TimeShift::flags() const { return data_->shift.flags(); }

std::size_t TimeShift::vcpu_count() const { return data_->shift.vcpu_count(); }

std::vector<SyncSample> TimeShift::samples(std::size_t vcpu) const {
  return public_samples(data_->shift, vcpu);
}

std::int64_t TimeShift::ToHost(std::size_t vcpu, std::int64_t guest_time) const {
  return data_->shift.to_host(as_cpu(vcpu), {guest_time}).count;
}

std::optional<std::int64_t> TimeShift::ErrorAt(std::size_t vcpu, std::int64_t guest_time) const {
  const auto error = data_->shift.error(as_cpu(vcpu), {guest_time});
  return error ? std::optional(error->count) : std::nullopt;
}

}  // namespace tsync::api
