#pragma once

#include <string>

#include "common/base/histogram.h"
#include "host/timeline/recording.h"

namespace tsync {

// A time as a user gives it: as `report` prints it ("20.75"), from the first event ("+1.5s"), or by
// the wall clock, as in a log ("14:03:22.5", "2026-03-01T14:03:22Z", "Mar  1 14:03:22").
// A wall-clock time without a zone is local, and one without a date is the nearest to the recording.
std::int64_t parse_time(const std::string& text, const Recording& recording);

// An empty result is more often a mistaken range than a quiet one.
void warn_if_outside(std::int64_t from, std::int64_t to, const Recording& recording);

// As `report` prints it, with `decimals` of the nine.
std::string format_time(std::int64_t ts, const Recording& recording, int decimals = 9);

// In the recording's unit, which is not always nanoseconds.
std::string describe_length(const Recording& recording, std::int64_t length);
std::string describe_bound(const Recording& recording, const Histogram* bounds);

// "2026-03-01T14:03:22.500000000Z"
std::string format_wall_clock(std::int64_t wall_ns);

}  // namespace tsync
