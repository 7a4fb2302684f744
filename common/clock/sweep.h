#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "common/base/spilled.h"
#include "common/clock/evidence_log.h"

namespace tsync {

// One vCPU's raw stamps in order; none at the end.
using StampSource = std::function<std::optional<GuestStamp>()>;

// A vCPU's events, and the runs that must hold them.
struct VcpuTrack {
  struct Run {
    HostStamp from;
    HostStamp to;
    bool seen = true;
  };
  std::function<StampSource()> stamps;
  Spilled<Run> runs;  // from -kMaxStamp to kMaxStamp
};

// Finds which run holds each event with no help from probes, by sweeping the offset between the two
// clocks for the one range that puts every event inside a run. The clocks may drift apart by
// `drift` and may step. Returns each vCPU's evidence, or throws if no range fits, or several do.
std::vector<EvidenceLog> sweep(const std::vector<VcpuTrack>& vcpus, const ClockModel& model, double drift,
                               Scratch& scratch);

}  // namespace tsync
