#pragma once

#include <functional>
#include <optional>

#include "common/clock/evidence_log.h"
#include "host/sync/guest_map.h"
#include "host/timeline/recording.h"

namespace tsync {

// One vCPU's raw stamps in order; none at the end.
using StampSource = std::function<std::optional<GuestStamp>()>;

struct GuestEvents {
  ThreadSet threads;
  std::vector<GuestRange> ranges;
  std::function<StampSource(std::uint32_t cpu)> stamps;
};

// Narrows a map by containment. An event lies within its bound and within a run of its vCPU, so it
// lies between the first and the last run that its bound touches.
// Returns a note if the events contradict the probes; the map then stays as the probes gave it.
std::optional<std::string> tighten(const MachineFile& host, const GuestEvents& guest, const ClockModel& model,
                                   std::vector<EvidenceLog> logs, GuestMap& map);

}  // namespace tsync
