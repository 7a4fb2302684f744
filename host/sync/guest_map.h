#pragma once

#include <string>
#include <vector>

#include "common/clock/estimator.h"

namespace tsync {

// The clock fits of all the vCPUs of one guest.
struct GuestMap {
  static constexpr std::size_t kMaxEpochs = 16;

  std::vector<ClockFit> vcpus;
  bool cpus_agree = false;  // the guest's kernel keeps this clock the same on all its CPUs

  // 0 if no vCPU has any evidence.
  std::size_t epoch_count() const;
  // A vCPU without evidence borrows another's fit, and so its epochs.
  const ClockFit& fit_for(std::size_t cpu) const;
  // A borrowed map has a bound only if the CPUs agree.
  TimeShift time_shift(std::size_t epoch) const;
  std::string method() const;  // "exit+ptp"
  std::vector<std::string> notes() const;
};

}  // namespace tsync
