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
  double total_bound = 0;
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
      pass_.total_bound += static_cast<double>(error->count);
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

}  // namespace

std::optional<std::string> tighten(const MachineFile& host, const GuestEvents& guest, const ClockModel& model,
                                   std::vector<EvidenceLog> logs, GuestMap& map) {
  GuestMap tighter = map;
  double previous_bound = 0;
  // Each narrower bound touches fewer runs, so go again while that pays.
  for (int count = 0; count < kMostPasses; ++count) {
    const TimeShift shift = tighter.time_shift(0);
    Pass pass;
    std::deque<VcpuPass> vcpus;
    for (std::uint32_t cpu = 0; cpu < guest.threads.size(); ++cpu)
      vcpus.emplace_back(CpuId{cpu}, guest.stamps(cpu), shift, logs[cpu], pass);
    find_runs(host, guest.threads, [&](std::size_t cpu, const Run& run) { vcpus[cpu].add(run); });
    if (pass.contradicting > 0) {
      return fmt::format(
          "{} events lie where their vCPU was not running, whatever the error: they contradict the probes",
          format_count(pass.contradicting));
    }
    if (pass.narrowed == 0) break;
    for (std::uint32_t cpu = 0; cpu < guest.threads.size(); ++cpu) {
      const ClockFit& before = map.vcpus[cpu];
      ClockFit fit = estimate(logs[cpu].evidence(), model, guest.ranges[cpu]);
      if (fit.rejected != before.rejected || fit.unseen_step != before.unseen_step || fit.epochs.size() > 1) {
        return "the events contradict the probes, so the map rests on the probes alone";
      }
      tighter.vcpus[cpu] = std::move(fit);
    }
    if (count > 0 && pass.total_bound > 0.9 * previous_bound) break;
    previous_bound = pass.total_bound;
  }

  map = std::move(tighter);
  return std::nullopt;
}

}  // namespace tsync
