#include "host/timeline/time_text.h"

#include <algorithm>
#include <ctime>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "host/timeline/timeline.h"

namespace tsync {
namespace {

struct WallTime {
  std::tm fields{};
  std::int64_t fraction_ns = 0;
  std::optional<long> utc_offset;
  bool has_year = false;
  bool has_day = false;
};

std::optional<WallTime> read_wall_time(const std::string& text, const std::tm& defaults) {
  for (const std::string_view form :
       {"%Y-%m-%dT%T", "%Y-%m-%d %T", "%Y/%m/%d %T", "%d/%b/%Y:%T", "%a %Y-%m-%d %T", "%a %b %d %T %Y",
        "%b %d %T", "%T", "%Y-%m-%dT%R", "%Y-%m-%d %R", "%R"}) {
    WallTime time{.fields = defaults};
    time.fields.tm_sec = 0;
    const char* end = strptime(text.c_str(), form.data(), &time.fields);
    if (end == nullptr) continue;
    std::string_view rest = end;
    if (rest.starts_with('.') || rest.starts_with(',')) {
      const std::string_view digits = rest.substr(1, rest.find_first_not_of("0123456789", 1) - 1);
      time.fraction_ns = parse_duration("0." + std::string(digits));
      rest.remove_prefix(1 + digits.size());
    }
    const std::string zone(trim(rest));
    std::tm zoned{};
    if (zone == "UTC" || zone == "GMT") {
      time.utc_offset = 0;
    } else if (const char* after = strptime(zone.c_str(), "%z", &zoned); after != nullptr && *after == '\0') {
      time.utc_offset = zoned.tm_gmtoff;
    } else if (!zone.empty() && zone != tzname[0] && zone != tzname[1]) {
      continue;
    }
    time.has_year = form.find("%Y") != std::string_view::npos;
    time.has_day = form.find("%d") != std::string_view::npos;
    return time;
  }
  return std::nullopt;
}

std::int64_t parse_wall_time(const std::string& text, std::int64_t near_ns) {
  const std::time_t near = near_ns / kNsPerSecond;
  std::tm defaults{};
  localtime_r(&near, &defaults);
  const auto time = read_wall_time(text, defaults);
  if (!time)
    fail<UsageError>("cannot read the time '{}'; write it like 14:03:22.5 or 2026-03-01T14:03:22+01:00", text);
  std::optional<std::time_t> best;
  for (const int step : {0, -1, 1}) {
    std::tm fields = time->fields;
    if (!time->has_year) (time->has_day ? fields.tm_year : fields.tm_mday) += step;
    fields.tm_isdst = -1;
    const std::time_t candidate = time->utc_offset ? timegm(&fields) - *time->utc_offset : mktime(&fields);
    if (!best || std::abs(candidate - near) < std::abs(*best - near)) best = candidate;
  }
  return saturate(Wide{*best} * kNsPerSecond + time->fraction_ns);
}

}  // namespace

std::int64_t parse_time(const std::string& typed, const Recording& recording) {
  std::string_view text = trim(typed);
  if (text.starts_with('[') && text.ends_with(']')) text = trim(text.substr(1, text.size() - 2));
  if (text.ends_with(':')) text.remove_suffix(1);  // as copied from a report
  const bool by_wall_clock = text.find(':') != std::string_view::npos || text.starts_with('@');
  const bool relative = text.starts_with('+');
  const std::int64_t first = by_wall_clock || relative ? Timeline(recording).first_time().value_or(0) : 0;
  if (by_wall_clock) {
    const auto offset = recording.wall_offset_ns();
    if (!offset)
      fail<UsageError>(
          "this recording does not tell the wall-clock time; give '{}' as a time that report prints", typed);
    const std::int64_t wall = text[0] == '@'
                                  ? parse_duration(text.substr(1))
                                  : parse_wall_time(std::string(text), saturate(Wide{first} + *offset));
    return saturate(Wide{wall} - *offset);
  }
  if (relative) text.remove_prefix(1);
  if (recording.in_nanoseconds()) return saturate(Wide{first} + parse_duration(text));
  const auto cycles = parse_integer<std::int64_t>(text);
  if (!cycles)
    fail<UsageError>("this recording's times are bare cycles, which '{}' is not; give cycles, or --ts2secs",
                     typed);
  return saturate(Wide{first} + *cycles);
}

void warn_if_outside(std::int64_t from, std::int64_t to, const Recording& recording) {
  if ((from == INT64_MIN && to == INT64_MAX) || Timeline(recording, {.from = from, .to = to}).first_time())
    return;
  const TimeSpan span = span_of(recording);
  std::string message = fmt::format("no event lies in that range; the recording runs from {} to {}",
                                    format_time(span.first, recording), format_time(span.last, recording));
  if (const auto offset = recording.wall_offset_ns())
    message += ", starting at " + format_wall_clock(saturate(Wide{span.first} + *offset));
  log::warn(message);
}

std::string format_time(std::int64_t ts, const Recording& recording, int decimals) {
  const auto time = static_cast<std::uint64_t>(ts);
  if (!recording.in_nanoseconds()) return std::to_string(time);
  return fmt::format("{}.{:.{}}", time / kNsPerSecond, fmt::format("{:09}", time % kNsPerSecond), decimals);
}

std::string describe_length(const Recording& recording, std::int64_t length) {
  return recording.in_nanoseconds() ? format_duration(length)
                                    : format_count(static_cast<std::uint64_t>(length)) + " cycles";
}

std::string describe_bound(const Recording& recording, const Histogram* bounds) {
  if (bounds == nullptr || bounds->count() == 0) return "none";
  if (bounds->max() == 0) return "exact";
  return fmt::format("±{} (at most ±{})", describe_length(recording, bounds->median()),
                     describe_length(recording, bounds->max()));
}

std::string format_wall_clock(std::int64_t wall_ns) {
  const auto seconds = static_cast<std::time_t>(divide_down(wall_ns, kNsPerSecond));
  std::tm fields{};
  gmtime_r(&seconds, &fields);
  std::array<char, 32> text{};
  strftime(text.data(), text.size(), "%FT%T", &fields);
  return fmt::format("{}.{:09}Z", text.data(), wall_ns - seconds * kNsPerSecond);
}

}  // namespace tsync
