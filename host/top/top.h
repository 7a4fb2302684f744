#pragma once

#include "host/watch/settings.h"

namespace tsync {

class Kernel;

struct TopOptions {
  WatchSettings watch;
  std::int64_t interval_ns = kNsPerSecond;
  std::uint64_t iterations = 0;  // 0: until it is ended
  bool json = false;
};

// On a terminal it is interactive; elsewhere it prints a table, or a line of JSON, for each interval.
// Call it before any thread starts.
void run_top(Kernel& kernel, TopOptions options);

}  // namespace tsync
