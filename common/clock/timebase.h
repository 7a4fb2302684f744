#pragma once

#include "common/clock/clocks.h"
#include "common/clock/tick_scale.h"
#include "common/clock/time.h"
#include "common/clock/time_shift.h"

namespace tsync {

// Puts one buffer's raw stamps on the timeline, in trace-cmd's order: the guest's map, the rate, the offset.
struct Timebase {
  Clock clock = Clock::kLocal;
  const TimeShift* shift = nullptr;  // null if the stamps are taken as the host's
  TickScale scale;
  std::int64_t offset_ns = 0;

  TimeUnit unit() const { return TimeUnit(scale || traits_of(clock).tick_ns == 1); }

  HostTime time_of(HostStamp stamp) const {
    return HostTime{scale.to_ns(stamp.count)} + HostDuration{offset_ns};
  }
  HostDuration length_of(HostTickCount ticks) const { return {scale.error_to_ns(ticks.count)}; }

  // `stamp` is as the buffer holds it, on its own machine's clock.
  HostTime time_of(CpuId cpu, std::int64_t stamp) const {
    return time_of(shift != nullptr ? shift->to_host(cpu, GuestStamp{stamp}) : HostStamp{stamp});
  }
  // The bound of the guest's map there; none if it states none.
  std::optional<HostDuration> error_of(CpuId cpu, std::int64_t stamp) const {
    const auto ticks = shift != nullptr ? shift->error(cpu, GuestStamp{stamp}) : std::nullopt;
    return ticks ? std::optional(length_of(*ticks)) : std::nullopt;
  }
};

}  // namespace tsync
