#pragma once

#include "host/analysis/span_history.h"
#include "host/timeline/time_text.h"

// How every result names things. All of it is printable.
namespace tsync {

std::string name_of(const VcpuRef& vcpu);  // "vm1 vCPU 0"
// "backup-2044", and on the host "vm2 vCPU 0 (CPU 0/KVM-171)" or "vm2's worker-180".
std::string name_of(const TaskRef& task);

// "in guest", "exit: hlt", "preempted by backup-2044"
std::string describe_span(const Model& model, const StateSpan& span);
// Equal for spans that describe_span() tells alike.
inline std::uint64_t description_key(const StateSpan& span) {
  const std::uint32_t detail = is_runnable(span.state)                ? raw(span.holder)
                               : span.state == VcpuState::kHypervisor ? raw(span.reason)
                                                                      : 0;
  return std::uint64_t{detail} << 8 | raw(span.state);
}

// "port I/O ('io')"
std::string describe_exit(std::string_view reason);

std::string describe_throttle(Throttle throttle);  // "its cgroup's CPU quota"
// Its largest causes: "host CPU 2 ran backup-2044 (46.9 ms)".
std::string describe_causes(const StallParts& stall, TimeUnit unit);
std::string describe_activity(const HostActivity& activity, TimeUnit unit);
// The total, the median, the p99 and the maximum.
void add_cells(const Spread& lengths, TimeUnit unit, std::vector<std::string>& row);

}  // namespace tsync
