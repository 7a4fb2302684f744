#pragma once

#include <string>
#include <vector>

#include "host/timeline/recording.h"

namespace tsync {

// Finds each guest's clock map from the events alone, and writes a copy of every machine's file, in
// the recording's order, with that map. Throws, before it writes, if any guest's answer is not certain.
void resync(const Recording& recording, const std::vector<File>& outputs);

}  // namespace tsync
