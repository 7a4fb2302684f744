#pragma once

#include <string>
#include <vector>

#include "host/timeline/recording.h"

namespace tsync {

// True if the machine recorded that event and no filter may have hidden any of them.
bool shows_all(const Recording& recording, const Machine& machine, const std::string& system,
               const std::string& event);

// Which of the events that vCPU states rest on can be relied on in the host's file.
struct Coverage {
  explicit Coverage(const Recording& recording);

  bool runs;
  bool switches;
  bool wakeups;  // sched_wakeup, which is when the thread joins a run queue
  bool wakings;
  bool all_cpus;
  std::vector<std::string> notes;  // what the gaps in it cost
};

}  // namespace tsync
