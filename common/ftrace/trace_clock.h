#pragma once

#include <ctime>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/clock/wall_clock.h"
#include "common/tracedat/capture_data.h"

namespace tsync {

// Reads the clock that ftrace stamps with. Safe from any thread.
class TraceClock {
 public:
  explicit TraceClock(const std::string& name);
  ~TraceClock();

  std::int64_t now() const;
  Anchor anchor() const;
  WallSample sample_wall_clock() const;
  // Its reading, between two of mono_raw.
  struct RawSample {
    std::int64_t earliest_ns, stamp, latest_ns;
  };
  RawSample sample_beside_mono_raw() const;

  // Makes count + 1 exits, numbered from `first_number`, and returns a reading from between each
  // two; or nothing, if a reading was lost. The thread must be pinned to one CPU.
  std::vector<std::int64_t> read_between_exits(std::uint32_t first_number, std::uint32_t count) const;

 private:
  class Markers;

  std::int64_t read_directly() const;

  std::optional<std::int64_t> log_clock_lead_;  // over CLOCK_MONOTONIC
  std::optional<clockid_t> posix_clock_;
  std::unique_ptr<Markers> markers_;  // for clocks that user space cannot read
};

// The clocks on which this kernel keeps all CPUs in agreement.
std::vector<std::string> system_wide_clocks();

}  // namespace tsync
