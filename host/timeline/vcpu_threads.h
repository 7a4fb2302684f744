#pragma once

#include <vector>

#include "host/timeline/recording.h"

namespace tsync {

using ThreadSet = std::vector<std::int32_t>;  // by guest CPU; 0 where unknown

// The threads that enter guests in the host's trace, sorted into VMs by their ids and vCPU numbers.
// Reads the whole host file.
std::vector<ThreadSet> find_vcpu_threads(const Recording& recording);

// For a guest that the host file lists without its CPUs: the sets above that could be its own.
std::vector<ThreadSet> candidate_threads(const Recording& recording, const Machine& guest,
                                         const std::vector<ThreadSet>& all);

bool threads_known(const Machine& guest);

// Gives each guest without threads its only candidate, if it has just one.
void infer_vcpu_threads(const Recording& recording);

}  // namespace tsync
