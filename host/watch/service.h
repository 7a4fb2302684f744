#pragma once

#include "host/watch/settings.h"

namespace tsync {

class Kernel;

struct WatchOptions {
  WatchSettings settings;
  std::string listen;  // as parse_listen_address() gives it; empty for none
  std::string hook;
};

// Until SIGINT or SIGTERM. Each incident is a line of JSON on standard output. Call it before any thread
// starts.
void run_watch(Kernel& kernel, const WatchOptions& options);

}  // namespace tsync
