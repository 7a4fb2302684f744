#pragma once

#include <unordered_map>

#include "host/analysis/vcpu_state.h"

namespace tsync {

// Joins one vCPU's spans into a stall, and settles who is to blame for it.
class StallBuilder {
 public:
  bool open() const { return open_; }
  void extend(const StateSpan& span);
  // The result lasts until the next extend().
  const Stall& close(VcpuState followed_by);

 private:
  void note_runnable(const StateSpan& span);
  void forget_thefts();

  Stall stall_;
  bool open_ = false;
  std::int32_t last_holder_ = kUnknownTask;
  std::uint32_t last_cpu_ = 0;
  std::unordered_map<std::int64_t, std::size_t> places_;  // in stall_.thefts, by task and CPU
};

}  // namespace tsync
