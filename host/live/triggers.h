#pragma once

#include <bitset>

#include "common/base/units.h"
#include "host/live/vm_counters.h"

namespace tsync {

struct TriggerLevels {
  std::int64_t stall_ns = 100 * kNsPerMs;
  double share = 0.2;  // of a second
};

// What counters can tell. Only events make a cause of it. The first three are waits for a CPU: many, a long
// one, and one that does not end. They are told apart so that the one does not hide the next.
enum class Symptom : std::uint8_t {
  kWaiting,
  kStalled,
  kStarved,
  kThrottled,
  kBlocked,
  kOverhead,
  kHelperWaiting,
  kSwapping
};
using Symptoms = std::bitset<8>;
// Those of a vCPU that is ready to run, and does not.
inline constexpr Symptoms kCpuWaits = 1U << raw(Symptom::kWaiting) | 1U << raw(Symptom::kStalled) |
                                      1U << raw(Symptom::kStarved) | 1U << raw(Symptom::kThrottled);

struct Trip {
  Symptom symptom;
  std::int64_t since = 0;  // it began no later than a poll after this
  bool goes_on = false;
  std::string text;
};

// Tells when one VM's counters pass the levels.
class Triggers {
 public:
  // A VM that boots sleeps, faults and exits as no healthy one does later.
  Triggers(const TriggerLevels& levels, std::int64_t now, bool is_booting);

  void take(const std::vector<VcpuMoment>& moments, std::int64_t now, std::vector<Trip>& trips);
  void take(const VmSecond& second, std::int64_t now, std::vector<Trip>& trips) const;

 private:
  struct Window {
    std::deque<std::pair<std::int64_t, std::int64_t>> waits;  // when, and how long
    std::int64_t sum = 0;
    double usual_share = 0;
  };

  const TriggerLevels& levels_;
  std::int64_t polled_at_;
  std::int64_t booted_by_;
  std::int64_t ran_ = 0;
  std::vector<Window> windows_;
};

}  // namespace tsync
