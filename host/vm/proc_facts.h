#pragma once

// What /proc and the cgroups say of the host's threads, and no event does.

#include <optional>

#include "common/tracedat/header.h"
#include "host/vm/discovery.h"

namespace tsync {

// All but the kernel's own. A process whose threads are in several cgroups, as under libvirt, has several
// entries.
std::vector<ProcessInfo> list_processes(const VmDirectory& host);
// With no stamp. None if the thread is gone.
std::optional<ThreadSample> sample_thread(const VmDirectory& host, std::int32_t thread);
// The cgroups above these threads that have the cpu controller.
std::vector<CpuQuota> quotas_above(const VmDirectory& host, const std::vector<std::int32_t>& threads);

}  // namespace tsync
