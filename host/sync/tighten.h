#pragma once

#include <functional>
#include <optional>
#include <span>

#include "common/clock/evidence_log.h"
#include "common/clock/sweep.h"
#include "host/sync/guest_map.h"
#include "host/timeline/recording.h"

namespace tsync {

struct GuestEvents {
  ThreadSet threads;
  std::vector<GuestRange> ranges;
  std::function<StampSource(std::uint32_t cpu)> stamps;
};

struct Tightening {
  GuestEvents events;
  ClockModel model;
  std::vector<EvidenceLog> logs;
  GuestMap* map;
  std::optional<std::string>
      note;  // if the events contradict the probes; the map then stays as the probes gave it
};

// Narrows maps by containment. An event lies within its bound and within a run of its vCPU, so it lies between
// the first and the last run that its bound touches. One pass over the host's trace serves all the guests. Only
// if that has halved a bound is there another, since a narrower bound touches fewer runs.
void tighten(const MachineFile& host, std::span<Tightening> guests);

}  // namespace tsync
