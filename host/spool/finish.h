#pragma once

#include "common/base/folder.h"

namespace tsync {

bool has_journals(const Folder& folder);

// Turns the folder's journals into .dat files and tsync.json, which replace any recording there.
// The journals go only once those are safe, so after a failure it can be tried again.
struct Finished {
  bool complete = false;
  std::int64_t reach_ns = 0;  // of a flight recorder's save: the least of its machines'
};
Finished finish_recording(const Folder& folder);

}  // namespace tsync
