#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/clock/clocks.h"
#include "common/clock/tick_scale.h"
#include "host/session/config.h"

namespace tsync {

struct ClockChoice {
  Clock clock = Clock::kLocal;
  TickScale scale;
  std::string fallback_reason;  // why the default is not tsc2nsec

  std::string name() const { return std::string(traits_of(clock).name); }  // as the files give it
  std::string kernel_name() const { return std::string(traits_of(kernel_clock(clock)).name); }
  bool counts_tsc() const { return kernel_clock(clock) == Clock::kTsc; }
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
