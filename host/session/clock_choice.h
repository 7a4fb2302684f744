#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/clock/tick_scale.h"
#include "host/session/config.h"

namespace tsync {

struct ClockChoice {
  std::string name;    // as the files give it
  std::string kernel;  // as trace_clock takes it
  TickScale scale;
  std::string fallback_reason;  // why the default is not tsc2nsec

  bool counts_tsc() const { return kernel == "x86-tsc"; }
  bool counts_ns() const { return scale || !counts_tsc(); }  // once scaled
};

struct ClockOffer {
  std::string machine;
  std::vector<std::string> clocks;
};

// `tsc_scale` gives the host's TSC rate, or throws why there is none.
ClockChoice choose_clock(const SessionConfig& config, const std::vector<ClockOffer>& offers,
                         const std::function<TickScale()>& tsc_scale);

}  // namespace tsync
