#pragma once

#include <string>
#include <vector>

#include "host/timeline/recording.h"

namespace tsync {

// Finds each guest's clock map anew, from its events and from the evidence in `manifest`, the recording's
// tsync.json, if that is open. Writes a copy of each of the recording's files, in its order, with that map.
// Throws, before it writes, if any guest's answer is not certain. `scratch` takes what would fill the memory.
void resync(const Recording& recording, const File& manifest, const std::vector<File>& outputs,
            const File& scratch);

}  // namespace tsync
