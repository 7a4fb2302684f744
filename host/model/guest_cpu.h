#pragma once

#include <array>

#include "host/model/tasks.h"

namespace tsync {

// The tasks that one guest CPU has lately run.
class GuestCpu {
 public:
  TaskId task() const { return changes_[latest_].task; }

  void run(TaskId next, HostTime time) {
    latest_ = (latest_ + 1) % changes_.size();
    changes_[latest_] = {time, next};
  }

  TaskId task_at(HostTime time) const {
    for (std::size_t back = 0; back < changes_.size(); ++back) {
      const Change& change = changes_[(latest_ + changes_.size() - back) % changes_.size()];
      if (change.time <= time) return change.task;
    }
    return TaskId::kBlurred;
  }

  // The sync bound at its latest event. A file with KVM's own offset needs to state none.
  std::optional<HostDuration> bound() const {
    if (!file->has_bounds() && file->sync_method() == "kvm") return HostDuration{};
    return file->timebase().error_of(number, stamp);
  }

  const MachineFile* file = nullptr;
  CpuId number{};
  std::int64_t stamp = 0;  // of its latest event
  HostTime trace_end;

 private:
  struct Change {
    HostTime time = HostTime::min();
    TaskId task = TaskId::kUnknown;
  };

  std::array<Change, 16> changes_;
  std::size_t latest_ = 0;
};

}  // namespace tsync
