#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <future>

#include "common/base/cpus.h"
#include "common/base/workers.h"

namespace tsync {

// A thread that runs its jobs on one CPU. A real-time task there may never let it run, so destruction
// first moves it back to the CPUs of the thread that destroys it.
class PinnedWorker {
 public:
  explicit PinnedWorker(std::uint32_t cpu);
  ~PinnedWorker();

  // The job is told whether it is on that CPU, which may be offline or closed to this process.
  std::future<void> run(std::function<void(bool in_place)> job);

 private:
  std::uint32_t cpu_;
  std::atomic<bool> leaving_ = false;
  bool pinned_ = false;
  Workers worker_{1};
  pid_t thread_;
};

// The online CPUs on which an ordinary thread does not get to run within a second.
CpuList starved_cpus();

}  // namespace tsync
