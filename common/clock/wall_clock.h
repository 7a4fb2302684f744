#pragma once

#include <cstdint>
#include <optional>

#include "common/clock/evidence.h"
#include "common/clock/tick_scale.h"

// Evidence from ptp_kvm, which tells a guest what the host's wall clock reads. docs/sync.md has the argument.

namespace tsync {

// A guest's stamp, read between two readings of the host's wall clock.
struct WallReading {
  GuestStamp stamp;
  std::int64_t before_ns = 0;
  std::int64_t after_ns = 0;
  // By the guest's mono_raw, at least this long lay between each of those and the stamp.
  std::int64_t since_before_ns = 0;
  std::int64_t until_after_ns = 0;

  static void fields(auto& self, auto&& field) {
    field(1, self.stamp.count);
    field(2, self.before_ns);
    field(3, self.after_ns);
    field(4, self.since_before_ns);
    field(5, self.until_after_ns);
  }
};

// The host's own reading of its wall clock, between two of its trace clock.
struct WallSample {
  HostStamp earliest;
  HostStamp latest;
  std::int64_t wall_ns = 0;
  std::int64_t setting_ns = 0;  // its lead over the monotonic clock, which only a step changes
};

// The host's samples around one probe.
struct WallWindow {
  WallSample earlier;  // shows the wall clock's rate, however it is slewed
  WallSample before;
  WallSample after;

  // None if the wall clock stepped, or the reading was not made in this window.
  // `tick` is the length of the host's tick, if that is known.
  std::optional<Bracket> bracket_of(const WallReading& reading, std::optional<TickScale> tick) const;
};

}  // namespace tsync
