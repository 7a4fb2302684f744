#pragma once

#include <string>
#include <vector>

#include "host/timeline/machine_file.h"

namespace tsync {

// Which of the events that states rest on can be relied on in one file.
struct Coverage {
  explicit Coverage(const MachineFile& file);

  // What the gaps in the host's coverage cost.
  std::vector<std::string> notes() const;

  bool runs;
  bool switches;
  bool wakeups;  // sched_wakeup, which is when the thread joins a run queue
  bool wakings;  // and if there is none, sched_waking stands in
  bool all_cpus;
  bool halt_ends;
  bool vmm_exits;
  bool vmm_returns;
};

}  // namespace tsync
