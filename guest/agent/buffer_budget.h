#pragma once

#include <cstdint>
#include <memory>

#include "common/base/error.h"

namespace tsync {

// What all sessions' ring buffers may take together. To find more, the kernel would wake the OOM killer.
class BufferBudget {
 public:
  using Share = std::shared_ptr<void>;  // given back when destroyed

  explicit BufferBudget(std::uint64_t kilobytes) : free_kb_(kilobytes) {}

  // 0 asks for the kernel's default size.
  [[nodiscard]] Share take(std::uint64_t kb_per_cpu, std::size_t cpus) {
    constexpr std::uint64_t kKernelDefault = 1408;
    const std::uint64_t wanted = kb_per_cpu == 0 ? kKernelDefault : kb_per_cpu;
    if (wanted > free_kb_ / cpus) {
      fail("all sessions' buffers may take an eighth of the guest's memory; lower -b to {} or less",
           free_kb_ / cpus);
    }
    free_kb_ -= wanted * cpus;
    return {nullptr, [this, taken = wanted * cpus](void*) { free_kb_ += taken; }};
  }

 private:
  std::uint64_t free_kb_;
};

}  // namespace tsync
