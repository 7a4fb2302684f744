#include "host/timeline/time_text.h"

#include <fmt/chrono.h>

#include "common/base/units.h"
#include "common/clock/arithmetic.h"

namespace tsync {
namespace {

std::string fraction_text(std::uint64_t ns, int decimals) {
  return decimals == 0 ? "" : fmt::format(".{:09}", ns).substr(0, static_cast<std::size_t>(decimals) + 1);
}

}  // namespace

std::string format_time(HostTime time, TimeUnit unit, int decimals) {
  if (!unit.is_nanosecond()) return std::to_string(time.count);
  const auto size =
      time.count < 0 ? -static_cast<std::uint64_t>(time.count) : static_cast<std::uint64_t>(time.count);
  return fmt::format("{}{}{}", time.count < 0 ? "-" : "", size / kNsPerSecond,
                     fraction_text(size % kNsPerSecond, decimals));
}

std::string describe_instant(HostTime time, TimeUnit unit) {
  return format_time(time, unit, 3) + (unit.is_nanosecond() ? " s" : "");
}

std::string describe_length(HostDuration length, TimeUnit unit) {
  return unit.is_nanosecond() ? format_duration(length.count)
                              : format_count(static_cast<std::uint64_t>(length.count)) + " cycles";
}

std::string describe_bound(const Histogram* bounds, TimeUnit unit) {
  if (bounds == nullptr || bounds->count() == 0) return "none";
  if (bounds->max() == 0) return "exact";
  return fmt::format("±{} (at most ±{})", describe_length({bounds->median()}, unit),
                     describe_length({bounds->max()}, unit));
}

std::string describe_share(HostDuration part, HostDuration whole) {
  return fmt::format("{:.1f} %", 100 * part.share_of(whole));
}

std::string format_wall_clock(std::int64_t wall_ns, int decimals) {
  const auto seconds = static_cast<std::time_t>(divide_down(wall_ns, kNsPerSecond));
  return fmt::format("{:%FT%T}{}Z", fmt::gmtime(seconds),
                     fraction_text(static_cast<std::uint64_t>(wall_ns - seconds * kNsPerSecond), decimals));
}

std::string compact_wall_clock(std::int64_t wall_ns) {
  std::string time = format_wall_clock(wall_ns, 3).substr(0, 19);
  std::erase_if(time, [](char c) { return c == '-' || c == ':'; });
  return time + "Z";
}

}  // namespace tsync
