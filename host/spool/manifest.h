#pragma once

#include <deque>

#include "common/base/histogram.h"
#include "host/spool/spooled_machine.h"
#include "host/sync/guest_map.h"

namespace tsync {

// A machine on its way from journal to files.
struct FinishedMachine {
  SpooledMachine spool;
  GuestMap map;
  std::vector<std::string> files;  // one for each epoch
  std::vector<std::uint64_t> trace_ids;
  Histogram bounds;  // at each event, in the timeline's unit
  std::uint64_t held_out_checked = 0;
  std::uint64_t held_out_agreeing = 0;
};

// Writes tsync.json. The host comes first.
void write_manifest(const File& file, const std::deque<FinishedMachine>& machines);

}  // namespace tsync
