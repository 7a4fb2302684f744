#pragma once

#include "host/timeline/machine_file.h"

// The scheduler's own counters as evidence. They need no events, and so see through gaps, but name no one.
namespace tsync {

struct Counted {
  TimeSpan between;
  HostDuration ran;
  HostDuration waited;  // runnable; a wait counts only once it is over
};

// Between the samples of that thread that come closest to the ends of the span. None unless those cover nearly
// all of it and little else, or if the timeline has no rate.
std::optional<Counted> counted_between(const MachineFile& host, Pid thread, TimeSpan span);

// The thread's first sample, if that was taken as the trace began.
const ThreadSample* sample_at_start(const MachineFile& host, Pid thread, TimeSpan span);

}  // namespace tsync
