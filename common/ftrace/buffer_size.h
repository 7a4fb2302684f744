#pragma once

#include <cstdint>

#include "common/base/cpus.h"
#include "common/ftrace/instance.h"

// The kernel resizes a CPU's buffer from an ordinary thread on that CPU, and waits for it with tracing's
// locks held, beyond the reach of any signal. So nothing is resized where a real-time task never yields.

namespace tsync {

// Returns the CPUs that keep their size for that reason.
CpuList resize_buffers(const Instance& instance, std::uint64_t kb_per_cpu);

// Throws, with the fix, if to enable an event would wait for such a CPU.
void require_events_can_be_enabled();

}  // namespace tsync
