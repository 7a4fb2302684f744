#pragma once

#include "common/ftrace/kprobes.h"
#include "common/tracedat/capture_data.h"

namespace tsync {

// The kprobes that the spec asks for, as "tsync:NAME", for the causes that have no tracepoint.
std::vector<Kprobe> probes_for(const TraceSpec& spec);

}  // namespace tsync
