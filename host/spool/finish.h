#pragma once

#include "common/base/folder.h"

namespace tsync {

bool has_journals(const Folder& folder);

// Turns the folder's journals into .dat files and tsync.json, which replace any recording there.
// The journals go only once those are safe, so after a failure it can be tried again.
// True if the recording is complete.
bool finish_recording(const Folder& folder);

// Removes a recording's files from the folder, but for those named.
void remove_recording_except(const Folder& folder, const std::vector<std::string>& kept);

}  // namespace tsync
