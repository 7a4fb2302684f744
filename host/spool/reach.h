#pragma once

#include <deque>

#include "host/spool/manifest.h"

namespace tsync {

// For a flight recorder's save, once the maps are fitted: notes how far back from the trigger each machine's
// trace is whole, and marks the host's incomplete if that misses the start of the stall.
void measure_reach(std::deque<FinishedMachine>& machines);

}  // namespace tsync
