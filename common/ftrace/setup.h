#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/ftrace/instance.h"
#include "common/tracedat/capture_data.h"

namespace tsync {

// Events as "system/name", each with the choice that decides its filter.
using EnabledEvents = std::map<std::string, const EventChoice*>;

// Throws unless every name in the spec is well-formed, and every list and size within its limit.
void validate(const TraceSpec& spec);

// The choices' events, out of the text of available_events. Throws on one that matches nothing.
EnabledEvents match_events(const std::vector<EventChoice>& choices, const std::string& available);

// Sets an instance up as the spec says, or throws what the kernel refuses. The result points into `spec`.
// Of all tsync's probes, only `own_probes` can be chosen, as "tsync:NAME".
EnabledEvents apply(const TraceSpec& spec, const Instance& instance,
                    const std::vector<std::string>& own_probes);

}  // namespace tsync
