#pragma once

#include "host/model/model.h"

namespace tsync::perfetto {

// A track of states for each vCPU, and the worst stalls, wake-ups and requests with arrows through
// their legs. All are the host's tracks, since Perfetto's arrows do not cross machines.
void write_vcpu_tracks(const Recording& recording, const Selection& selection, const File& file,
                       const Model::Reader& reader);

}  // namespace tsync::perfetto
