#pragma once

#include <optional>
#include <vector>

#include "common/clock/tick_scale.h"
#include "common/tracedat/capture_data.h"

namespace tsync {

// Of a machine's anchors, keeps the few that tell how its clocks relate at any time: the first, the
// latest, one now and then, and both sides of every step.
class AnchorLog {
 public:
  static constexpr std::size_t kMost = 512;

  AnchorLog() = default;
  // `counts_ns`: the trace clock does, once scaled.
  AnchorLog(const TickScale& scale, bool counts_ns) : scale_(scale), counts_ns_(counts_ns) {}

  // True if a clock has stepped since the previous one.
  bool add(const Anchor& anchor);
  const std::vector<Anchor>& all() const { return anchors_; }

 private:
  TickScale scale_;
  bool counts_ns_ = false;
  std::vector<Anchor> anchors_;
  bool latest_stays_ = false;
};

}  // namespace tsync
