#pragma once

#include <span>
#include <vector>

#include "common/clock/evidence_log.h"
#include "host/sync/runs.h"

namespace tsync {

struct VcpuTrack {
  std::vector<std::int64_t> stamps;  // the guest's events, raw
  std::vector<Run> runs;             // raw, as find_runs gives them
};

// Finds which run holds each event with no help from probes, by sweeping the offset between the two
// clocks for the one range that puts every event inside a run. The clocks may drift apart by
// `drift` and may step. Returns each vCPU's evidence, or throws if no range fits, or several do.
std::vector<EvidenceLog> sweep(const std::vector<VcpuTrack>& vcpus, const ClockModel& model, double drift);

}  // namespace tsync
