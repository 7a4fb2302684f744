#pragma once

#include <cstdint>

#include "common/clock/evidence.h"
#include "common/clock/tick_scale.h"

// All that tsync knows of one architecture. Elsewhere there is no TSC and no exit probe.
namespace tsync::x86 {

#if defined(__x86_64__)
inline constexpr bool kPresent = true;

inline std::int64_t read_tsc() {
  __builtin_ia32_lfence();
  const auto tsc = static_cast<std::int64_t>(__builtin_ia32_rdtsc());
  __builtin_ia32_lfence();
  return tsc;
}

// Always leaves the guest. The host's kvm_cpuid event shows the leaf and the number.
inline void exit_to_host(std::uint32_t number) {
  std::uint32_t leaf = kProbeLeaf;
  asm volatile("cpuid" : "+a"(leaf), "+c"(number) : : "ebx", "edx", "memory");
}
#else
inline constexpr bool kPresent = false;
inline std::int64_t read_tsc() { return 0; }
inline void exit_to_host(std::uint32_t) {}
#endif

// The kernel's own TSC-to-nanosecond factors, from the perf mmap page of every CPU.
// Throws, saying why, if there are none or they differ.
TickScale tsc_scale();

}  // namespace tsync::x86
