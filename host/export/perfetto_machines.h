#pragma once

#include "host/export/perfetto_proto.h"
#include "host/timeline/selection.h"

namespace tsync::perfetto {

Origin origin_of(const MachineFile& file);
// What a trace starts with: each selected machine's clock and kernel, the VMs' processes, and the guests'
// bounds.
void describe_machines(const Recording& recording, const Selection& selection, const File& output);

}  // namespace tsync::perfetto
