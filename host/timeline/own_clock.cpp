#include "host/timeline/own_clock.h"

#include <algorithm>

namespace tsync {

OwnClock::OwnClock(const Machine& machine, Kind kind) {
  for (const MachineFile* file : machine.files) {
    if (!file->timebase().unit().is_nanosecond() || (machine.as_guest() != nullptr && !file->has_sync()))
      continue;
    if (kind == Kind::kWall && file->header().date_us && machine.as_guest() == nullptr) {
      add({}, 0, 0);
    } else {
      add_anchors(*file, kind == Kind::kWall ? &Anchor::wall_ns : &Anchor::log_ns);
    }
  }
  if (pieces_.empty()) return;
  pieces_.front().span.first = {-kMaxStamp};
  pieces_.back().span.last = {kMaxStamp};
}

// A paused guest's trace clock may stand still with its other clocks. Then only its map shows the step.
void OwnClock::add_anchors(const MachineFile& file, std::int64_t Anchor::*clock) {
  const Timebase& timebase = file.timebase();
  const auto samples = file.header().time_shift.samples(0);
  const Anchor* previous = nullptr;
  for (const Anchor& anchor : file.annex().anchors) {
    if (anchor.*clock == 0) continue;
    const auto own_ns = [&](std::int64_t stamp) {
      return Wide{timebase.scale.to_ns(stamp)} - timebase.scale.to_ns(previous->trace);
    };
    if (previous != nullptr && ticks_alike(own_ns(anchor.trace), Wide{anchor.*clock} - previous->*clock)) {
      auto sample = std::partition_point(samples.begin(), samples.end(),
                                         [&](auto& s) { return s.time <= previous->trace; });
      for (; sample != samples.end() && sample->time < anchor.trace; ++sample)
        add(timebase.time_of(CpuId{}, sample->time), saturate(previous->*clock + own_ns(sample->time)),
            previous->monotonic_ns + own_ns(sample->time));
    }
    add(timebase.time_of(CpuId{}, anchor.trace), anchor.*clock, anchor.monotonic_ns);
    previous = &anchor;
  }
}

void OwnClock::add(HostTime time, std::int64_t reading, Wide monotonic_ns) {
  time.count = saturate(time.count);
  const std::int64_t lead = saturate(Wide{reading} - time.count);
  if (!pieces_.empty() && time < pieces_.back().span.last) return;
  const std::int64_t ran = saturate(monotonic_ns - std::exchange(latest_monotonic_, monotonic_ns));
  const std::int64_t before = std::exchange(latest_reading_, reading);
  if (!pieces_.empty() && ticks_alike((time - pieces_.back().span.last).count, Wide{reading} - before)) {
    pieces_.back().span.last = time;
    if (ticks_alike(0, Wide{lead} - pieces_.back().lead)) return;  // else NTP has slewed it too far
  }
  pieces_.push_back({{time, time}, lead, {ran >= 0 ? ran : kMaxStamp - 1}});
}

std::optional<std::int64_t> OwnClock::reading_at(HostTime time) const {
  const auto piece =
      std::partition_point(pieces_.begin(), pieces_.end(), [&](auto& p) { return p.span.last < time; });
  if (piece == pieces_.end() || time < piece->span.first) return std::nullopt;
  return saturate(Wide{time.count} + piece->lead);
}

std::optional<std::int64_t> OwnClock::reading_near(HostTime time) const {
  const auto next =
      std::partition_point(pieces_.begin(), pieces_.end(), [&](auto& p) { return p.span.first <= time; });
  if (next == pieces_.begin() || next == pieces_.end() || time <= next[-1].span.last) return reading_at(time);
  // Only if it merely stood still, and was not set.
  const Wide advanced = Wide{next->span.first.count} + next->lead - next[-1].span.last.count - next[-1].lead;
  if (!ticks_alike(advanced, next->ran_before.count) || time - next[-1].span.last > next->ran_before)
    return std::nullopt;
  return saturate(Wide{time.count} + next[-1].lead);
}

std::vector<TimeSpan> OwnClock::times_of(std::int64_t reading) const {
  std::vector<TimeSpan> times;
  for (std::size_t i = 0; i < pieces_.size(); ++i) {
    // A piece may reach through the step on either side of it.
    const HostTime time{saturate(Wide{reading} - pieces_[i].lead)};
    const HostTime from =
        i > 0 ? std::max(pieces_[i - 1].span.last, pieces_[i].span.first - pieces_[i].ran_before)
              : pieces_[i].span.first;
    const HostTime to = i + 1 < pieces_.size() ? std::min(pieces_[i + 1].span.first,
                                                          pieces_[i].span.last + pieces_[i + 1].ran_before)
                                               : pieces_[i].span.last;
    if (time < from || time > to) continue;
    const bool same_step =
        !times.empty() && (times.back().last >= from || ticks_alike(0, (time - times.back().last).count / 2));
    if (same_step) {
      times.back() = {std::min(times.back().first, time), std::max(times.back().last, time)};
    } else {
      times.push_back({time, time});
    }
  }
  return times;
}

std::vector<OwnClock::Step> OwnClock::steps() const {
  std::vector<Step> found;
  for (std::size_t i = 1; i < pieces_.size(); ++i) {
    const TimeSpan between{pieces_[i - 1].span.last, pieces_[i].span.first};
    if (between.first < between.last)
      found.push_back({between, saturate(Wide{pieces_[i].lead} - pieces_[i - 1].lead)});
  }
  return found;
}

}  // namespace tsync
