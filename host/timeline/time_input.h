#pragma once

#include <string>

#include "host/timeline/selection.h"

namespace tsync {

// A time as a user gives it: as `report` prints it ("20.75"), from the first event ("+1.5s"), by a wall
// clock ("14:03:22.5", "2026-03-01T14:03:22Z", "Mar  1 14:03:22"), or as dmesg prints it ("[   13.952540]").
// A wall-clock time without a zone is local, and one without a date is the nearest to the recording.
// If `machines` is one guest alone, the last two kinds are on that guest's clocks.
// The result is one instant, unless the clock stepped around then. Throws UsageError.
TimeSpan parse_time(const std::string& text, const Recording& recording,
                    const std::vector<std::string>& machines);

// Where to look for what a log told of at that time, which is often just after it was over, and to the second.
TimeSpan moment_around(const std::string& text, const Recording& recording,
                       const std::vector<std::string>& machines);

// Why nothing can lie in that range, with what the recording covers; empty if something can.
std::string objection_to_range(TimeSpan range, TimeSpan covered, const Recording& recording);

}  // namespace tsync
