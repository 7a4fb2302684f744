#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace tsync {

// Tells from the scheduler's counters whether a VM gets to run. It is for one that is being sent
// heartbeats, which wake it if it is only idle.
class VmPulse {
 public:
  explicit VmPulse(std::string root = {}) : root_(std::move(root)) {}

  // True if no vCPU has run since the last look, or one has been kept waiting throughout. Calls that come
  // too soon after a look repeat its answer. The first look gives it the benefit of the doubt.
  // False if nothing is known of the threads.
  bool stands_still(const std::vector<std::int32_t>& vcpu_threads, std::int64_t now_ns);

 private:
  std::string root_;
  std::map<std::int32_t, std::string> run_times_;
  std::int64_t next_look_ = 0;
  bool still_ = false;
};

}  // namespace tsync
