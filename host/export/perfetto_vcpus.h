#pragma once

#include "host/analysis/vcpu_model.h"

namespace tsync::perfetto {

// A track of states for each vCPU, and the worst stalls, wake-ups and requests with arrows through
// their legs. All are the host's tracks, since Perfetto's arrows do not cross machines.
void write_vcpu_tracks(const Recording& recording, TimeSpan range, const File& file,
                       const VcpuModel::Reader& reader);

}  // namespace tsync::perfetto
