#pragma once

#include <tsync/time_shift.h>

#include "common/clock/time_shift.h"

namespace tsync::api {

inline std::vector<SyncSample> public_samples(const tsync::TimeShift& shift, std::size_t vcpu) {
  std::vector<SyncSample> all;
  for (const auto& s : shift.samples(vcpu)) all.push_back({s.time, s.offset, s.scaling, s.fraction, s.error});
  return all;
}

}  // namespace tsync::api
