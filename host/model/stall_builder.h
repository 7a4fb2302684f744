#pragma once

#include <unordered_map>

#include "host/model/vcpu_state.h"

namespace tsync {

// Joins one vCPU's spans into a stall, and settles who is to blame for it.
class StallBuilder {
 public:
  StallBuilder(const Tasks& tasks, TimeUnit unit) : tasks_(tasks), unit_(unit) {}

  bool open() const { return open_; }
  void extend(const StateSpan& span);
  // The result lasts until the next extend().
  Stall& close(VcpuState followed_by);

 private:
  void note_runnable(const StateSpan& span);
  void note_throttle(const StateSpan& span, Throttle kind);
  void forget_thefts();

  const Tasks& tasks_;
  TimeUnit unit_;
  Stall stall_;
  bool open_ = false;
  StateSpan previous_;
  HostDuration longest_interrupt_;
  std::unordered_map<std::uint64_t, std::size_t> places_;  // in stall_.thefts, by task and CPU
};

}  // namespace tsync
