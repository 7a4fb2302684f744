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
// The fields of a thread's `stat`, counted from its state.
struct ThreadStat {
  char state = 0;
  std::int64_t cpu_ticks = 0;  // in user space, the kernel and a guest
  std::int64_t guest_ticks = 0;
  std::uint32_t cpu = 0;

  static std::optional<ThreadStat> parse(std::string_view text);
};

// What a sleeping thread has asked of the kernel: the call's number and its second argument.
std::optional<std::pair<long, std::uint64_t>> system_call_of(const VmDirectory& host, std::int32_t thread);
std::string thread_file(const VmDirectory& host, std::int32_t thread, std::string_view name);
std::string allowed_cpus_of(const VmDirectory& host, std::int32_t thread);  // as in "0-3,8"

// Where no name or debugfs tells the vCPUs' threads, those that have run guest code, in order of birth.
void find_vcpus_by_guest_time(const VmDirectory& host, Vm& vm);

// Where the cgroups that have the cpu controller are mounted, and the thread's path there.
std::string cpu_hierarchy(const VmDirectory& host);
std::string cgroup_of(const VmDirectory& host, std::int32_t thread);

// The cgroups above these threads that have the cpu controller.
std::vector<CpuQuota> quotas_above(const VmDirectory& host, const std::vector<std::int32_t>& threads);

}  // namespace tsync
