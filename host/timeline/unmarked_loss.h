#pragma once

#include "host/timeline/machine.h"

namespace tsync {

// The events that the machine's own CPU statistics count, and that its files neither hold nor mark as
// lost. Nothing tells where they were. Another tool's file may take a pass over it.
std::uint64_t unmarked_loss(const Machine& machine);

}  // namespace tsync
