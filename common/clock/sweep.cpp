#include "common/clock/sweep.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <queue>

#include "common/base/error.h"
#include "common/base/units.h"
#include "common/clock/stretch.h"

namespace tsync {
namespace {

constexpr std::int64_t kLockWidth = 1 << 20;  // offsets this close together count as one answer
// A wrong offset dies soon after it has outlived its rivals. A right one explains many more events.
constexpr std::size_t kFewestToSweep = 200;
constexpr std::size_t kConfirmation = 3;
constexpr std::size_t kMostSegments = 64;
constexpr std::size_t kWorkPerRun = 2000;
constexpr std::size_t kMostSurvivors = 8;
constexpr std::size_t kWorkPerRead = 200;
constexpr std::size_t kRunsAtOnce = 1 << 13;

using Offsets = std::vector<HostInterval>;  // ascending and apart

using VcpuRun = VcpuTrack::Run;

struct Mark {
  std::int64_t stamp;
  std::uint32_t cpu;
};

// Events [begin, end) that one offset explains, and that offset at the event `anchor`.
struct Lock {
  std::size_t begin, end, anchor;
  Offsets offsets;
};

class Sweeper {
 public:
  Sweeper(const std::vector<VcpuTrack>& vcpus, std::span<const std::uint32_t> cpus, double drift,
          Scratch& scratch)
      : vcpus_(vcpus), drift_(drift), scratch_(scratch), marks_(scratch) {
    using Next = std::pair<std::int64_t, std::size_t>;
    std::priority_queue<Next, std::vector<Next>, std::greater<>> heads;
    std::vector<StampSource> sources;
    const auto pull = [&](std::size_t source) {
      if (const auto stamp = sources[source]()) heads.emplace(stamp->count, source);
    };
    for (const auto cpu : cpus) {
      sources.push_back(vcpus[cpu].stamps());
      pull(sources.size() - 1);
    }
    while (!heads.empty()) {
      const auto [stamp, source] = heads.top();
      heads.pop();
      if (stamp >= 0 && stamp < kMaxStamp) marks_.push_back({stamp, cpus[source]});
      pull(source);
    }
    cpus_.assign(cpus.begin(), cpus.end());
  }

  void explain(std::vector<EvidenceLog>& logs) {
    cover(0, marks_.size());
    std::sort(locks_.begin(), locks_.end(), [](auto& a, auto& b) { return a.anchor < b.anchor; });
    std::int64_t last_sure = 0;
    for (std::size_t i = 0; i < locks_.size(); ++i) {
      // Events that two locks both explain could be on either side of the step, and prove nothing.
      const std::size_t begin = std::max(locks_[i].begin, i > 0 ? locks_[i - 1].end : 0);
      const std::size_t end =
          std::min(locks_[i].end, i + 1 < locks_.size() ? locks_[i + 1].begin : marks_.size());
      if (begin > locks_[i].anchor || end <= locks_[i].anchor) throw Error(kAmbiguous);
      const HostInterval sure = collect(locks_[i], begin, end, logs);
      if (i > 0 && sure.earliest <= last_sure + 2)
        fail("the only offsets that fit would put the guest's events out of order");
      for (const auto cpu : cpus_) {
        if (i > 0) logs[cpu].add(StepWindow{{last_sure + 1}, {sure.earliest - 1}});
      }
      last_sure = sure.latest;
    }
  }

 private:
  static constexpr const char* kAmbiguous =
      "more than one offset between the clocks fits the events, so the answer is ambiguous";

  std::int64_t leeway(std::size_t a, std::size_t b) const {
    return drift_ == 0 ? 0
                       : static_cast<std::int64_t>(std::ceil(
                             drift_ * std::abs(static_cast<double>(marks_[a].stamp - marks_[b].stamp))));
  }

  static void append(Offsets& offsets, HostInterval next) {
    if (!offsets.empty() && next.earliest <= offsets.back().latest + 1) {
      offsets.back().latest = std::max(offsets.back().latest, next.latest);
    } else {
      offsets.push_back(next);
    }
  }

  // The offsets, give or take `spread`, that bring the event within `reach` of one of its runs.
  Offsets narrowed(const Offsets& offsets, std::size_t index, std::int64_t spread, std::int64_t reach) const {
    const auto [stamp, cpu] = marks_[index];
    const auto& runs = vcpus_[cpu].runs;
    const auto shifted = [stamp = stamp](HostStamp host, std::int64_t by) {
      return saturate(Wide{host.count} - stamp + by);
    };
    Offsets result;
    std::size_t run = 0;
    for (const HostInterval& each : offsets) {
      const HostInterval wanted{each.earliest - spread, each.latest + spread};
      run = runs.partition_point(run, [&](const VcpuRun& r) { return shifted(r.to, reach) < wanted.earliest; });
      for (std::size_t at = run; at < runs.size(); ++at) {
        const VcpuRun met = runs[at];
        if (shifted(met.from, -reach) > wanted.latest) break;
        append(result, {std::max(wanted.earliest, shifted(met.from, -reach)),
                        std::min(wanted.latest, shifted(met.to, reach))});
      }
    }
    return result;
  }

  // Follows the offsets from event to event, from `from` towards `limit`, which it does not reach.
  // Returns the last event that they explain.
  template <class Visit>
  std::size_t follow(Offsets& offsets, std::size_t from, std::ptrdiff_t limit, Visit visit) const {
    const std::ptrdiff_t direction = limit > static_cast<std::ptrdiff_t>(from) ? 1 : -1;
    for (auto at = static_cast<std::ptrdiff_t>(from) + direction; at != limit; at += direction) {
      const auto index = static_cast<std::size_t>(at);
      Offsets next = narrowed(offsets, index, leeway(from, index), 0);
      if (next.empty()) break;
      offsets = std::move(next);
      from = index;
      visit(index, offsets);
    }
    return from;
  }

  // What the offsets say of an event, if they put it in runs that were seen.
  std::optional<Bracket> bracket_of(std::size_t index, const Offsets& offsets) const {
    const Mark mark = marks_[index];
    const auto& runs = vcpus_[mark.cpu].runs;
    const auto holding = [&](std::int64_t offset) {
      return std::min(
          runs.partition_point(0, [&](const VcpuRun& r) { return r.to.count < mark.stamp + offset; }),
          runs.size() - 1);
    };
    const std::size_t first = holding(offsets.front().earliest + 1);
    const std::size_t last = holding(offsets.back().latest);
    if (first > last || !runs[first].seen || !runs[last].seen) return std::nullopt;
    return Bracket{{mark.stamp}, runs[first].from, runs[last].to, Source::kContainment};
  }

  // Tries the offsets against the anchor's neighbours until they are one answer, or none, and returns how many
  // events that took. None if that does not happen soon.
  std::optional<std::size_t> winnow(Offsets& offsets, std::size_t anchor, std::size_t begin,
                                    std::size_t end) const {
    const std::uint64_t reads_before = scratch_.reads;
    const std::size_t budget = kWorkPerRun * kRunsAtOnce;
    std::size_t used = 1;
    std::size_t work = 0;
    for (std::size_t low = anchor, high = anchor;
         !offsets.empty() && offsets.back().latest - offsets.front().earliest > kLockWidth; ++used) {
      work += offsets.size();
      if ((low == begin && high + 1 == end) || work + kWorkPerRead * (scratch_.reads - reads_before) > budget)
        return std::nullopt;
      const std::size_t index = high + 1 < end && (used % 2 == 0 || low == begin) ? ++high : --low;
      offsets = narrowed(offsets, index, 0, leeway(anchor, index));
    }
    return used;
  }

  // The anchor may lie in any run. Those are tried some thousands at a time, and the survivors against each
  // other.
  std::optional<Lock> lock_on(std::size_t anchor, std::size_t begin, std::size_t end) {
    const Mark mark = marks_[anchor];
    const auto& runs = vcpus_[mark.cpu].runs;
    Offsets offsets;
    std::size_t used = 1;
    const auto settles = [&](Offsets& some) {
      const auto took = winnow(some, anchor, begin, end);
      used = std::max(used, took.value_or(0));
      ambiguous_ = ambiguous_ || !took;
      return took.has_value();
    };
    for (std::size_t first = 0; first < runs.size(); first += kRunsAtOnce) {
      Offsets some;
      for (std::size_t at = first; at < std::min(first + kRunsAtOnce, runs.size()); ++at) {
        const VcpuRun run = runs[at];
        if (run.from.count > -kMaxStamp && run.to.count < kMaxStamp)
          append(some, {run.from.count - mark.stamp, run.to.count - mark.stamp});
      }
      if (!settles(some)) return std::nullopt;
      for (const HostInterval& survivor : some) append(offsets, survivor);
      if (offsets.size() > kMostSurvivors && !settles(offsets)) return std::nullopt;
    }
    if (!settles(offsets) || offsets.empty()) return std::nullopt;

    std::size_t confirmed = 0;
    const auto count = [&](std::size_t index, const Offsets& now) {
      confirmed += bracket_of(index, now) ? 1 : 0;
    };
    Offsets forward = offsets;
    Offsets backward = offsets;
    const std::size_t last = follow(forward, anchor, static_cast<std::ptrdiff_t>(marks_.size()), count);
    const std::size_t first = follow(backward, anchor, -1, count);
    const bool explains_all = first == 0 && last + 1 == marks_.size();
    if (confirmed < std::max(kFewestToSweep, explains_all ? 0 : kConfirmation * used)) return std::nullopt;
    return Lock{first, last + 1, anchor, std::move(offsets)};
  }

  void cover(std::size_t begin, std::size_t end) {
    if (begin >= end) return;
    // An anchor fails if a step or a gap in the host's trace lies near it.
    for (const std::size_t eighths : {4, 2, 6, 1, 3, 5, 7}) {
      auto lock = locks_.size() < kMostSegments ? lock_on(begin + (end - begin) * eighths / 8, begin, end)
                                                : std::nullopt;
      if (!lock) continue;
      locks_.push_back(*lock);
      cover(begin, lock->begin);
      cover(lock->end, end);
      return;
    }
    if (ambiguous_) throw Error(kAmbiguous);
    if (locks_.empty())
      fail(
          "no offset between the clocks puts the guest's events inside their vCPUs' runs; were the files "
          "recorded together?");
    fail("{} events fit neither the offset before them nor the one after, and are too few to show their own",
         format_count(end - begin));
  }

  // Goes to the end first, so that on the way back every event is matched with all that is known.
  // Returns the host time that the evidence spans.
  HostInterval collect(const Lock& lock, std::size_t begin, std::size_t end,
                       std::vector<EvidenceLog>& logs) const {
    const auto nothing = [](std::size_t, const Offsets&) {};
    Offsets offsets = lock.offsets;
    const auto before_begin = static_cast<std::ptrdiff_t>(begin) - 1;
    const std::size_t first = follow(offsets, lock.anchor, before_begin, nothing);
    const std::size_t last = follow(offsets, first, static_cast<std::ptrdiff_t>(end), nothing);
    if (first != begin || last + 1 != end) fail("the clocks drift apart faster than they can be followed");
    if (drift_ == 0 && offsets.size() > 1) throw Error(kAmbiguous);
    HostInterval spanned{INT64_MAX, INT64_MIN};
    const auto keep = [&](std::size_t index, const Offsets& now) {
      if (const auto bracket = bracket_of(index, now)) {
        logs[marks_[index].cpu].add(*bracket);
        spanned = spanned | HostInterval{bracket->earliest.count, bracket->latest.count};
      }
    };
    keep(last, offsets);
    follow(offsets, last, before_begin, keep);
    if (spanned.earliest > spanned.latest) throw Error(kAmbiguous);
    constexpr std::int64_t kMargin = 16;  // the estimator widens brackets by the clocks' granularity
    return {spanned.earliest - kMargin, spanned.latest + kMargin};
  }

  const std::vector<VcpuTrack>& vcpus_;
  double drift_;
  const Scratch& scratch_;
  std::vector<std::uint32_t> cpus_;
  Spilled<Mark> marks_;
  std::vector<Lock> locks_;
  bool ambiguous_ = false;
};

}  // namespace

std::vector<EvidenceLog> sweep(const std::vector<VcpuTrack>& vcpus, const ClockModel& model, double drift,
                               Scratch& scratch) {
  std::vector<std::uint32_t> all(vcpus.size());
  std::iota(all.begin(), all.end(), 0);
  std::vector<EvidenceLog> logs(vcpus.size(), EvidenceLog(model));
  try {
    // Together, a busy vCPU settles the answer for a quiet one.
    Sweeper(vcpus, all, drift, scratch).explain(logs);
  } catch (const Error& together) {
    if (vcpus.size() == 1) throw;
    logs.assign(vcpus.size(), EvidenceLog(model));
    try {  // their clocks may differ
      for (const std::uint32_t& cpu : all) Sweeper(vcpus, {&cpu, 1}, drift, scratch).explain(logs);
    } catch (const Error&) {
      throw together;
    }
  }
  return logs;
}

}  // namespace tsync
