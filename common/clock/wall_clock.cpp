#include "common/clock/wall_clock.h"

#include <algorithm>

#include "common/clock/arithmetic.h"

namespace tsync {
namespace {

struct StampRange {
  Wide earliest;
  Wide latest;
};

// A nanosecond that the wall clock rounds away is up to this many ticks, with those that the trace clock does.
constexpr Wide kRoundingTicks = 8;

StampRange range_of(const WallSample& sample) {
  return {sample.earliest.count - kRoundingTicks, sample.latest.count + kRoundingTicks};
}

// A clock whose rate only rises, or only falls, runs between its chord and the line that it came in on.
StampRange stamps_at(const WallWindow& window, std::int64_t wall_ns) {
  const StampRange earlier = range_of(window.earlier);
  const StampRange before = range_of(window.before);
  const StampRange after = range_of(window.after);
  const Wide gone = Wide{wall_ns} - window.before.wall_ns;
  const Wide lead_in = Wide{window.before.wall_ns} - window.earlier.wall_ns;
  const Wide whole = Wide{window.after.wall_ns} - window.before.wall_ns;
  const Wide least = std::min(divide_down((after.earliest - before.earliest) * gone, whole),
                              divide_down((before.earliest - earlier.latest) * gone, lead_in));
  const Wide most = std::max(divide_up((after.latest - before.latest) * gone, whole),
                             divide_up((before.latest - earlier.earliest) * gone, lead_in));
  constexpr Wide kOneIn100Ppm = 10'000;  // twice the wander that may lie on top of that
  const Wide stray = divide_up(after.latest - before.earliest, kOneIn100Ppm);
  return {std::max(before.earliest + least - stray, before.earliest),
          std::min(before.latest + most + stray, after.latest)};
}

// The fewest host ticks in that much of the guest's time. Each side's clock may be 1,500 ppm off.
Wide fewest_ticks(std::int64_t guest_ns, const TickScale& tick) {
  const Wide ns = std::max<Wide>(Wide{guest_ns} * 997 / 1000 - 2, 0);
  return tick ? (ns << tick.shift) / tick.multiplier : ns;
}

}  // namespace

std::optional<Bracket> WallWindow::bracket_of(const WallReading& reading, std::optional<TickScale> tick) const {
  constexpr std::int64_t kLongestWindow = 60'000'000'000;
  constexpr std::int64_t kShorterThanAPause = 1'000'000;
  const bool calm = earlier.setting_ns == before.setting_ns && before.setting_ns == after.setting_ns &&
                    earlier.wall_ns < before.wall_ns && before.wall_ns < after.wall_ns &&
                    Wide{after.wall_ns} - earlier.wall_ns < kLongestWindow;
  if (!calm || reading.before_ns < before.wall_ns || reading.before_ns > reading.after_ns ||
      reading.after_ns > after.wall_ns)
    return std::nullopt;
  Wide earliest = stamps_at(*this, reading.before_ns).earliest;
  Wide latest = stamps_at(*this, reading.after_ns).latest;
  if (tick && reading.after_ns - reading.before_ns < kShorterThanAPause) {
    earliest += fewest_ticks(std::min(reading.since_before_ns, kLongestWindow), *tick);
    latest -= fewest_ticks(std::min(reading.until_after_ns, kLongestWindow), *tick);
  }
  const Bracket bracket{reading.stamp, {saturate(earliest)}, {saturate(latest)}, Source::kPtpKvm};
  return bracket.plausible() ? std::optional(bracket) : std::nullopt;
}

}  // namespace tsync
