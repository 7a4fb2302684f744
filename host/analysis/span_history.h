#pragma once

#include <deque>

#include "host/analysis/vcpu_model.h"

namespace tsync {

// Each vCPU's latest spans, to look back on once a guest's event shows what they delayed.
class SpanHistory {
 public:
  struct Recovery {
    std::int64_t woken;    // when it last left idle, or else the start
    std::int64_t running;  // when its longest absence after that ended
  };

  void add(const Vcpu& vcpu, const StateSpan& span);

  // How the vCPU got to running guest code within that time. None if any of it is unknown.
  std::optional<Recovery> recovery(const Vcpu& vcpu, TimeSpan during) const;

  // What the host mostly did with the vCPU in that time.
  std::string describe(const VcpuModel& model, const Vcpu& vcpu, TimeSpan during) const;
  // The host task that took the most of it, if one did.
  std::optional<Theft> main_theft(const Vcpu& vcpu, TimeSpan during) const;

 private:
  struct Summary {
    Stall stall;
    StateTimes ns{};
  };

  template <class Visit>
  void for_each(const Vcpu& vcpu, TimeSpan during, Visit visit) const;
  Summary summarize(const Vcpu& vcpu, TimeSpan during) const;

  std::vector<std::deque<StateSpan>> vcpus_;
};

}  // namespace tsync
