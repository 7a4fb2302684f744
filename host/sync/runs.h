#pragma once

#include <functional>
#include <vector>

#include "host/timeline/recording.h"

namespace tsync {

// Host time in which a vCPU thread may have run guest code. Between two runs it certainly did not.
struct Run {
  std::int64_t from = 0;
  std::int64_t to = 0;
  bool seen = true;  // from kvm_entry to kvm_exit; otherwise the trace just cannot rule it out
};

enum class HostUnit { kTimeline, kRawStamp };

// Reads the host's file and gives each thread's runs in order. They start at -kMaxStamp and end at
// kMaxStamp, with runs that are not `seen`. A thread may be listed more than once.
void find_runs(const Recording& recording, const std::vector<std::int32_t>& threads, HostUnit unit,
               const std::function<void(std::size_t thread_index, const Run&)>& visit);

}  // namespace tsync
