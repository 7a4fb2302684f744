#pragma once

#include <array>

#include "host/analysis/vcpu_state.h"

namespace tsync {

// The tasks that one guest CPU has lately run.
class GuestCpu {
 public:
  std::int32_t task() const { return changes_[latest_].task; }

  // False if it ran that task already.
  bool run(std::int32_t next, std::int64_t time) {
    if (next == task()) return false;
    latest_ = (latest_ + 1) % changes_.size();
    changes_[latest_] = {time, next};
    return true;
  }

  std::int32_t task_at(std::int64_t time) const {
    for (std::size_t back = 0; back < changes_.size(); ++back) {
      const Change& change = changes_[(latest_ + changes_.size() - back) % changes_.size()];
      if (change.time <= time) return change.task;
    }
    return kBlurredTask;
  }

  // The sync bound at its latest event. A file with KVM's own offset needs to state none.
  std::optional<std::int64_t> bound() const {
    if (!machine->has_bounds() && machine->sync_method() == "kvm") return 0;
    return machine->error_of(number, stamp);
  }

  const Machine* machine = nullptr;
  std::uint32_t number = 0;
  std::int64_t stamp = 0;  // of its latest event
  std::int64_t trace_end = 0;
  bool shows_switches = false;

 private:
  struct Change {
    std::int64_t time = INT64_MIN;
    std::int32_t task = kUnknownTask;
  };

  std::array<Change, 16> changes_;
  std::size_t latest_ = 0;
};

}  // namespace tsync
