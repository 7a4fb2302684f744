#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/clock/evidence_log.h"
#include "host/timeline/recording.h"

namespace tsync {

// What the recorder measured of one guest's clocks, as tsync.json keeps it.
struct KeptEvidence {
  std::vector<EvidenceLog> vcpus;
  std::size_t epoch = 0;  // that this file holds
  bool cpus_agree = false;
};

// For each of the recording's guest files that the manifest is of. Throws if it is no manifest.
std::map<const MachineFile*, KeptEvidence> read_kept_evidence(const File& manifest, const Recording& recording);

}  // namespace tsync
