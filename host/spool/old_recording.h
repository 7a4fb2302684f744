#pragma once

#include <string>
#include <vector>

#include "common/base/folder.h"

namespace tsync {

// Where a file of a recording is written, until it is whole.
std::string draft_name(const std::string& name);

// Gives the drafts their names, in place of the recording that the folder holds: its host's file, the
// guests' files that this lists, and tsync.json. Any other file that has one of the names is moved aside.
void replace_recording(const Folder& folder, const std::vector<std::string>& names);

}  // namespace tsync
