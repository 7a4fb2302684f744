#pragma once

#include <random>
#include <vector>

#include "common/base/units.h"
#include "common/clock/clocks.h"
#include "common/clock/estimator.h"

// A guest whose clocks are known exactly, probed by the real GuestSync, Controller and Responder over a link
// with seeded delays. One host tick is one nanosecond.
namespace tsync::sim {

struct Step {
  enum class Kind { kSeen, kUnwatched, kHidden };

  std::int64_t at = 0;    // after the start
  std::int64_t size = 0;  // of the jump in the guest's clock
  Kind kind = Kind::kSeen;
  bool pause = false;  // the guest stood still for -size before `at`
};

struct Scenario {
  std::uint64_t seed = 0;
  Clock clock = Clock::kTsc;
  std::uint32_t vcpus = 2;
  std::int64_t uptime = 1000 * kNsPerSecond;
  std::int64_t length = 8 * kNsPerSecond;
  std::int64_t interval = kNsPerSecond;
  double ratio = 1;  // guest ticks per host tick
  std::uint32_t fraction_bits = 48;
  double wander = 0;      // the amplitude of a slow swing of that ratio
  std::int64_t skew = 0;  // between one vCPU's clock and the next
  bool exits = true;
  bool kvm = false;
  bool ptp_kvm = false;
  double wall_slew = 0;        // the host's wall clock runs fast or slow by up to this, anew every 0.7 s
  std::int64_t wall_step = 0;  // and is set forward and back by this, in turn, every 7 ms
  std::int64_t exit_cost = kNsPerUs;
  std::int64_t delay_out = 15 * kNsPerUs;
  std::int64_t delay_back = 15 * kNsPerUs;
  double preempted = 0;  // the chance, at each exit
  double starved = 0;    // the chance, for each probe
  std::vector<Step> steps;
};

struct Verdict {
  std::size_t instants = 0;
  std::size_t unbounded = 0;
  std::size_t escaped = 0;  // the truth lay outside the bound
  std::int64_t median_bound = 0;
  std::int64_t max_bound = 0;
  std::int64_t median_error = 0;
  std::size_t epochs = 0;
  bool unseen_step = false;
  bool ordered = true;
  bool safe_for_trace_cmd = true;
  bool ended_cleanly = false;
};

Verdict simulate(const Scenario& scenario);

}  // namespace tsync::sim
