#include "host/timeline/time_input.h"

#include <ctime>

#include "common/base/text.h"
#include "common/base/units.h"
#include "host/timeline/own_clock.h"
#include "host/timeline/time_text.h"
#include "host/timeline/timeline.h"

namespace tsync {
namespace {

struct WallTime {
  std::tm fields{};
  std::int64_t fraction_ns = 0;
  std::optional<long> utc_offset;
  std::optional<bool> summer;  // by the name of the local zone
  bool has_year = false;
  bool has_day = false;
};

bool read_zone(const std::string& zone, WallTime& time) {
  std::tm zoned{};
  if (zone == "UTC" || zone == "GMT") {
    time.utc_offset = 0;
  } else if (const char* after = strptime(zone.c_str(), "%z", &zoned); after != nullptr && *after == '\0') {
    time.utc_offset = zoned.tm_gmtoff;
  } else if (zone == tzname[0] || zone == tzname[1]) {
    time.summer = zone != tzname[0];
  }
  return zone.empty() || time.utc_offset || time.summer;
}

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
    if (!read_zone(std::string(trim(rest)), time)) continue;
    time.has_year = form.find("%Y") != std::string_view::npos;
    time.has_day = form.find("%d") != std::string_view::npos;
    return time;
  }
  return std::nullopt;
}

// None for a day that the month lacks, or an hour that the change to summer time skips.
std::optional<std::time_t> seconds_of(const WallTime& time, int step, bool summer) {
  std::tm fields = time.fields;
  if (!time.has_year) (time.has_day ? fields.tm_year : fields.tm_mday) += step;
  std::tm normal = fields;
  const std::time_t as_utc = timegm(&normal);
  if (time.has_day && normal.tm_mon != fields.tm_mon) return std::nullopt;
  if (time.utc_offset) return as_utc - *time.utc_offset;
  fields.tm_isdst = summer ? 1 : 0;
  const std::time_t local = mktime(&fields);
  const bool meant = time.summer ? *time.summer == summer
                                 : (fields.tm_isdst > 0) == summer && fields.tm_hour == normal.tm_hour;
  return meant ? std::optional(local) : std::nullopt;
}

std::int64_t parse_wall_time(const std::string& text, std::int64_t near_ns) {
  const std::time_t near = near_ns / kNsPerSecond;
  std::tm defaults{};
  localtime_r(&near, &defaults);
  const auto time = read_wall_time(text, defaults);
  if (!time) {
    fail<UsageError>(
        "cannot read the time '{}'; write it like 14:03:22.5 or 2026-03-01T14:03:22+01:00, with any zone but "
        "UTC and "
        "the local one as such an offset",
        text);
  }
  std::optional<std::time_t> best;
  for (const int step : {0, -1, 1}) {
    for (const bool summer : {false, true}) {
      const auto candidate = seconds_of(*time, step, summer);
      if (candidate && (!best || std::abs(*candidate - near) < std::abs(*best - near))) best = candidate;
    }
  }
  if (!best) fail<UsageError>("there is no such time as '{}'; check the day of the month, and the hour", text);
  return saturate(Wide{*best} * kNsPerSecond + time->fraction_ns);
}

const Machine& keeper_of_time(const Recording& recording, const std::vector<std::string>& machines) {
  for (const Machine* machine : recording.machines()) {
    if (machines.size() == 1 && machine->name == machines[0]) return *machine;
  }
  return *recording.machines().front();
}

TimeSpan only_time(const OwnClock& clock, std::int64_t reading, const Machine& machine,
                   const std::string& typed) {
  const std::vector<TimeSpan> times = clock.times_of(reading);
  if (times.size() == 1) return times[0];
  fail<UsageError>("{}'s clock {} '{}', as it stepped; give a time that report prints", machine.name,
                   times.empty() ? "skipped" : "passed twice through", typed);
}

TimeSpan by_log(std::string_view seconds, const std::string& typed, const Recording& recording,
                const std::vector<std::string>& machines) {
  const Machine& machine = keeper_of_time(recording, machines);
  if (machines.size() == 1 ? machine.name != machines[0] : recording.machines().size() > 1)
    fail<UsageError>(
        "'{}' is from one machine's dmesg; select that machine alone, with --machine or, for why, --guest",
        typed);
  const std::int64_t reading = parse_duration(seconds);
  const MachineFile& file = *machine.files[0];
  if (file.timebase().clock == Clock::kLocal && machine.files.size() == 1) {  // printk's own clock
    const HostTime time = file.timebase().time_of(CpuId{}, reading);
    return {time, time};
  }
  const OwnClock clock(machine, OwnClock::Kind::kLog);
  if (!clock.known())
    fail<UsageError>("this recording does not tell the clock of {}'s dmesg; give a wall-clock time instead",
                     machine.name);
  return only_time(clock, reading, machine, typed);
}

TimeSpan by_wall(std::string_view text, const std::string& typed, const Recording& recording,
                 const std::vector<std::string>& machines) {
  const Machine& machine = keeper_of_time(recording, machines);
  const OwnClock clock(machine, OwnClock::Kind::kWall);
  if (!clock.known())
    fail<UsageError>(
        "this recording does not tell {}'s wall-clock time; give '{}' as a time that report prints",
        machine.name, typed);
  const std::int64_t near =
      clock.reading_at(span_of(recording).first).value_or(*clock.reading_at({-kMaxStamp}) + kMaxStamp);
  return only_time(clock,
                   text[0] == '@' ? parse_duration(text.substr(1)) : parse_wall_time(std::string(text), near),
                   machine, typed);
}

}  // namespace

TimeSpan parse_time(const std::string& typed, const Recording& recording,
                    const std::vector<std::string>& machines) {
  std::string_view text = trim(typed);
  if (const std::size_t end = text.find(']'); text.starts_with('[') && end != std::string_view::npos) {
    text = trim(text.substr(1, end - 1));  // the rest of a log's line may follow
    if (text.find(':') == std::string_view::npos) return by_log(text, typed, recording, machines);
  }
  if (text.ends_with(':')) text.remove_suffix(1);  // as copied from a report
  if (text.find(':') != std::string_view::npos || text.starts_with('@'))
    return by_wall(text, typed, recording, machines);

  const bool relative = text.starts_with('+');
  if (relative) text.remove_prefix(1);
  const auto count =
      recording.unit().is_nanosecond() ? parse_duration(text) : parse_integer<std::int64_t>(text);
  if (!count)
    fail<UsageError>("this recording's times are bare cycles, which '{}' is not; give cycles, or --ts2secs",
                     typed);
  const HostTime first = relative ? Timeline(recording).first_time().value_or(HostTime{}) : HostTime{};
  const HostTime time{saturate(Wide{first.count} + *count)};
  return {time, time};
}

TimeSpan moment_around(const std::string& text, const Recording& recording,
                       const std::vector<std::string>& machines) {
  const TimeSpan time = parse_time(text, recording, machines);
  const HostDuration second = recording.unit().of(std::chrono::seconds(1)).value_or(HostDuration{});
  const bool has_fraction =
      text.find_first_of(".,") != std::string::npos || text.find(':') == std::string::npos;
  const TimeSpan around{time.first - second, time.last + (has_fraction ? second / 10 : second)};
  if (const std::string objection = objection_to_range(around, span_of(recording), recording);
      !objection.empty())
    throw UsageError(objection);
  return around;
}

std::string objection_to_range(TimeSpan range, TimeSpan covered, const Recording& recording) {
  if (range.first <= covered.last && range.last >= covered.first) return {};
  std::string message =
      fmt::format("no event lies in that range; the recording runs from {} to {}",
                  format_time(covered.first, recording.unit()), format_time(covered.last, recording.unit()));
  if (const auto wall = OwnClock(*recording.machines()[0], OwnClock::Kind::kWall).reading_at(covered.first))
    message +=
        fmt::format(", starting at {} by {}'s clock", format_wall_clock(*wall), recording.machines()[0]->name);
  return message;
}

}  // namespace tsync
