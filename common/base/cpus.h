#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tsync {

inline constexpr std::uint32_t kMaxCpus = 8192;  // the kernel's largest NR_CPUS

using CpuList = std::vector<std::uint32_t>;  // ascending

CpuList parse_cpu_list(std::string_view text);     // "0-3,8"
CpuList parse_cpu_mask(std::string_view text);     // "f0", "0xf0", "ff,00000000"
std::string format_cpu_mask(const CpuList& cpus);  // as tracing_cpumask takes it

// The vCPU in the name that a VMM gives its thread, such as QEMU's "CPU 3/KVM".
std::optional<std::uint32_t> vcpu_number_in(std::string_view thread_name);

CpuList online_cpus();
CpuList possible_cpus();
CpuList isolated_cpus();  // by isolcpus or nohz_full

// Confines the calling thread. False if it may run on none of the CPUs.
bool run_on(const CpuList& cpus);

// Lets that thread run wherever the calling one may.
void share_affinity_with(pid_t thread);
// Moves the calling thread off the isolated CPUs.
void avoid_isolated_cpus();

}  // namespace tsync
