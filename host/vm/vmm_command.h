#pragma once

#include <string>

#include "host/vm/vm.h"

namespace tsync {

// What the command line of the process in that folder of /proc says of its VM. Any user who may run a VM
// chooses this text.
void read_vmm_command(const std::string& process_folder, Vm& vm);

// For a VM with no CID: why it cannot be reached, and what to do, in its manager's terms.
std::string vsock_advice(const Vm& vm);

}  // namespace tsync
