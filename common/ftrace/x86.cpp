#include "common/ftrace/x86.h"

#include <linux/perf_event.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>

#include "common/base/cpus.h"
#include "common/base/error.h"
#include "common/base/file.h"

namespace tsync::x86 {
namespace {

TickScale scale_on(std::uint32_t cpu) {
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.size = sizeof attributes;
  attributes.config = PERF_COUNT_SW_DUMMY;
  attributes.disabled = 1;
  attributes.exclude_kernel = 1;
  const File event(
      static_cast<int>(syscall(SYS_perf_event_open, &attributes, 0, cpu, -1, PERF_FLAG_FD_CLOEXEC)), "perf");
  if (!event) fail("perf_event_open fails: {}", errno_text());
  const auto size = static_cast<std::size_t>(getpagesize());
  void* mapping = mmap(nullptr, size, PROT_READ, MAP_SHARED, event.descriptor(), 0);
  if (mapping == MAP_FAILED) fail("the perf page cannot be mapped: {}", errno_text());

  const auto* page = static_cast<const volatile perf_event_mmap_page*>(mapping);
  TickScale scale;
  for (bool steady = false; !steady;) {
    const std::uint32_t lock = page->lock;
    std::atomic_signal_fence(std::memory_order_seq_cst);
    scale = page->cap_user_time != 0 ? TickScale{page->time_mult, page->time_shift} : TickScale{};
    std::atomic_signal_fence(std::memory_order_seq_cst);
    steady = page->lock == lock;
  }
  munmap(mapping, size);
  return scale;
}

}  // namespace

TickScale tsc_scale() {
  if (!kPresent) fail("this machine has no TSC");
  TickScale common;
  for (const auto cpu : online_cpus()) {
    const TickScale scale = scale_on(cpu);
    if (!scale) fail("the kernel gives no TSC rate, as its scheduler clock is not a stable TSC");
    if (common && (scale.multiplier != common.multiplier || scale.shift != common.shift)) {
      fail("CPU {} has a different TSC rate from the others", cpu);
    }
    common = scale;
  }
  while (common.multiplier >> 31 != 0) common = {common.multiplier / 2, common.shift - 1};  // for trace-cmd
  return common;
}

}  // namespace tsync::x86
