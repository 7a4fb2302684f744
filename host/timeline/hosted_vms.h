#pragma once

#include "host/timeline/machine.h"

// Which of the host's threads belong to which VM.
namespace tsync {

ThreadSet as_threads(const std::vector<std::int32_t>& numbers);
std::vector<std::int32_t> as_numbers(const ThreadSet& threads);

// The threads that enter guests in the host's trace or, if none does, that are named as QEMU's vCPUs are,
// sorted into VMs by their ids and vCPU numbers. Reads the whole file.
std::vector<ThreadSet> find_vcpu_threads(const Host& host);

// For a guest's file that the host's lists without its CPUs: the sets above that could be its own.
std::vector<ThreadSet> candidate_threads(const Host& host, const MachineFile& guest,
                                         const std::vector<ThreadSet>& all);

// Fills the host's lists. With `find`, each guest's threads are first completed from the events, where
// those leave no doubt.
void settle_hosted_vms(Host& host, std::deque<Guest>& guests, bool find);

}  // namespace tsync
