#include "host/sync/tighten.h"

#include <deque>

#include "common/base/units.h"
#include "host/model/runs.h"

namespace tsync {
namespace {

constexpr int kMostPasses = 4;
constexpr std::size_t kMostRuns = 1 << 16;  // held for each vCPU

struct Pass {
  std::uint64_t narrowed = 0;
  std::uint64_t contradicting = 0;
};

class VcpuPass {
 public:
  VcpuPass(CpuId cpu, StampSource stamps, const TimeShift& shift, EvidenceLog& log, Pass& pass)
      : cpu_(cpu), stamps_(std::move(stamps)), shift_(shift), log_(log), pass_(pass) {
    load_next();
  }

  void add(const Run& run) {
    runs_.push_back(run);
    for (; next_ && next_->latest <= run.to.stamp; load_next()) place(*next_);
    while (!runs_.empty() && (!next_ || runs_.front().to.stamp < next_->earliest || runs_.size() > kMostRuns)) {
      forgotten_until_ = runs_.front().to.stamp;
      runs_.pop_front();
    }
  }

 private:
  void load_next() {
    next_.reset();
    while (const auto stamp = stamps_()) {
      const auto error = shift_.error(cpu_, *stamp);
      if (!error) continue;
      const Wide host = shift_.to_host(cpu_, *stamp).count;
      next_ = Bracket{
          *stamp, {saturate(host - error->count)}, {saturate(host + error->count)}, Source::kContainment};

      return;
    }
  }

  void place(const Bracket& bound) {
    if (bound.earliest <= forgotten_until_) return;
    const auto first =
        std::partition_point(runs_.begin(), runs_.end(), [&](auto& r) { return r.to.stamp < bound.earliest; });
    const auto end =
        std::partition_point(first, runs_.end(), [&](auto& r) { return r.from.stamp <= bound.latest; });
    if (first == end) {
      ++pass_.contradicting;
    } else if (first->from.stamp > bound.earliest || end[-1].to.stamp < bound.latest) {
      ++pass_.narrowed;
      log_.add(Bracket{bound.guest, std::max(first->from.stamp, bound.earliest),
                       std::min(end[-1].to.stamp, bound.latest), bound.source});
    }
  }

  CpuId cpu_;
  StampSource stamps_;
  const TimeShift& shift_;
  EvidenceLog& log_;
  Pass& pass_;
  std::optional<Bracket> next_;
  std::deque<Run> runs_;
  HostStamp forgotten_until_ = HostStamp::min();
};

double mean_bound(const GuestEvents& events, const TimeShift& shift) {
  constexpr int kPlaces = 16;
  double sum = 0;
  for (std::uint32_t cpu = 0; cpu < events.threads.size(); ++cpu) {
    const GuestRange range = events.ranges[cpu];
    for (int place = 1; place < kPlaces && range.first <= range.last; ++place) {
      const GuestStamp stamp = range.first + (range.last - range.first) / kPlaces * place;
      sum += static_cast<double>(shift.error(CpuId{cpu}, stamp).value_or(HostTickCount{}).count);
    }
  }
  return sum / kPlaces;
}

struct Attempt {
  // Fits the map anew, and tells whether another pass would pay.
  bool conclude_pass();

  Tightening& guest;
  GuestMap tighter;
  TimeShift shift;
  Pass pass;
};

bool Attempt::conclude_pass() {
  if (pass.contradicting > 0) {
    guest.note = fmt::format(
        "{} events lie where their vCPU was not running, whatever the error: they contradict the probes",
        format_count(pass.contradicting));
  }
  if (guest.note || pass.narrowed == 0) return false;
  for (std::uint32_t cpu = 0; cpu < guest.events.threads.size(); ++cpu) {
    const ClockFit& before = guest.map->vcpus[cpu];
    ClockFit fit = estimate(guest.logs[cpu].evidence(), guest.model, guest.events.ranges[cpu]);
    if (fit.rejected != before.rejected || fit.unseen_step != before.unseen_step || fit.epochs.size() > 1) {
      guest.note = "the events contradict the probes, so the map rests on the probes alone";
      return false;
    }
    tighter.vcpus[cpu] = std::move(fit);
  }
  return 2 * mean_bound(guest.events, tighter.time_shift(0)) < mean_bound(guest.events, shift);
}

}  // namespace

void tighten(const MachineFile& host, std::span<Tightening> guests) {
  std::deque<Attempt> attempts;
  std::vector<Attempt*> unfinished;
  for (Tightening& guest : guests) unfinished.push_back(&attempts.emplace_back(Attempt{guest, *guest.map}));
  for (int count = 0; count < kMostPasses && !unfinished.empty(); ++count) {
    std::deque<VcpuPass> vcpus;
    ThreadSet threads;
    for (Attempt* each : unfinished) {
      each->shift = each->tighter.time_shift(0);
      each->pass = {};
      const GuestEvents& events = each->guest.events;
      for (std::uint32_t cpu = 0; cpu < events.threads.size(); ++cpu)
        vcpus.emplace_back(CpuId{cpu}, events.stamps(cpu), each->shift, each->guest.logs[cpu], each->pass);
      threads.insert(threads.end(), events.threads.begin(), events.threads.end());
    }
    find_runs(host, threads, [&](std::size_t vcpu, const Run& run) { vcpus[vcpu].add(run); });
    std::erase_if(unfinished, [](Attempt* each) { return !each->conclude_pass(); });
  }
  for (Attempt& each : attempts) {
    if (!each.guest.note) *each.guest.map = std::move(each.tighter);
  }
}

}  // namespace tsync
