#pragma once

#include <string>

#include "common/base/histogram.h"
#include "common/clock/time.h"

// Times on the timeline, for people.
namespace tsync {

// As `report` prints it, with `decimals` of the nine.
std::string format_time(HostTime time, TimeUnit unit, int decimals = 9);
std::string describe_instant(HostTime time, TimeUnit unit);       // "12.031 s"
std::string describe_length(HostDuration length, TimeUnit unit);  // "48.2 ms", or "1,200 cycles"
std::string describe_bound(const Histogram* bounds, TimeUnit unit);
std::string describe_share(HostDuration part, HostDuration whole);  // "12.5 %"

// "2026-03-01T14:03:22.500Z", with `decimals` of the nine.
std::string format_wall_clock(std::int64_t wall_ns, int decimals = 9);

std::string compact_wall_clock(std::int64_t wall_ns);  // "20260301T140322Z", for a file's name

}  // namespace tsync
