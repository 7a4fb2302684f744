#pragma once

#include <deque>

#include "host/analysis/analysis.h"

namespace tsync {

// What the host mostly did with a vCPU in some time.
struct HostActivity {
  enum class Mostly : std::uint8_t { kUnknown, kStoodStill, kIdle, kRan };

  Mostly mostly = Mostly::kUnknown;
  StallParts stall;
};

// Each vCPU's latest spans, to look back on once a guest's event shows what they delayed.
class SpanHistory {
 public:
  struct Recovery {
    HostTime woken;    // when it last left idle, or else the start
    HostTime running;  // when its longest absence after that ended
  };

  void add(const Vcpu& vcpu, const StateSpan& span);

  // How the vCPU got to running guest code within that time. None if any of it is unknown.
  std::optional<Recovery> recovery(const Vcpu& vcpu, TimeSpan during) const;
  HostActivity activity(const Model& model, const Vcpu& vcpu, TimeSpan during) const;

 private:
  template <class Visit>
  void for_each(const Vcpu& vcpu, TimeSpan during, Visit visit) const;

  std::vector<std::deque<StateSpan>> vcpus_;
};

}  // namespace tsync
