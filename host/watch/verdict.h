#pragma once

#include <string>
#include <vector>

#include "host/live/triggers.h"
#include "host/why/loss.h"

namespace tsync {

// What `why` says of one VM in one recording.
struct Verdict {
  struct Finding {
    why::Cause cause = why::Cause::kUnknown;
    std::int64_t lost = 0;
    std::int64_t worst = 0;
    std::int64_t wall_ns = 0;
    std::string culprit;  // a VM, a task or a cgroup
    std::string culprit_vm;
    std::string demand_rose;
    std::string text;
  };

  // Those that can account for the trip and pass its levels: the known causes first, the costliest first.
  std::vector<Finding> findings;
  std::vector<std::int64_t> stalls;  // of a millisecond or more
  std::string json;                  // as `why --json` prints it

  bool names_a_cause() const { return !findings.empty() && findings[0].cause != why::Cause::kUnknown; }
};

struct Complaint {
  std::string vm;
  Symptoms symptoms;
  std::int64_t since_wall_ns = 0;
};

// Reads it in a confined child.
Verdict judge(const std::string& folder, const Complaint& complaint, const TriggerLevels& levels);

}  // namespace tsync
