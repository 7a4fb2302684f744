#include "host/sync/check.h"

#include <deque>

#include "common/base/units.h"
#include "host/model/coverage.h"
#include "host/model/runs.h"
#include "host/timeline/hosted_vms.h"
#include "host/timeline/stream_cursor.h"
#include "host/timeline/timeline.h"

namespace tsync {
namespace {

constexpr std::uint64_t kFewestEvents = 100;
constexpr std::chrono::milliseconds kWidestSlack(1);
constexpr std::chrono::seconds kWindow(1);  // in which the map's error is taken as constant
constexpr std::size_t kMostCandidates = 64;

// Judges one stream's events against its thread's runs, as those arrive.
class Judge {
 public:
  Judge(const Stream& stream, Workers& workers, std::size_t block_bytes, TimeSpan range, SyncCheck& result)
      : cursor_(stream, workers, block_bytes, range.first), until_(range.last), result_(result) {}

  void add(const Run& run) {
    for (; !cursor_.done() && cursor_.head().ts <= (run.is_last() ? until_ : run.to.time); cursor_.advance()) {
      if (!cursor_.head().missed) judge(cursor_.head(), {run.from.time, run.to.time}, run.seen);
    }
    previous_end_ = run.to.time;
    if (run.is_last()) close_window();
  }

  bool mostly_unjudged() const { return unjudged_ >= kFewestEvents && unjudged_ > judged_; }
  CpuId cpu() const { return cursor_.stream().cpu; }

 private:
  void judge(const Block::Entry& event, TimeSpan run, bool seen) {
    const Timebase& timebase = *cursor_.stream().timebase;
    const auto error = timebase.error_of(cpu(), event.stamp);
    if (error) result_.stated.add(error->count);
    // An event may step back in time, into a stretch that is already past.
    if ((event.ts >= run.first && !seen) || event.ts <= previous_end_) {
      ++result_.unjudged;
      ++unjudged_;
      return;
    }
    ++judged_;
    if (event.ts < run.first) {
      const HostDuration miss = std::min(run.first - event.ts, event.ts - previous_end_);
      ++result_.outside;
      result_.worst_miss = std::max(result_.worst_miss, miss);
      if (error && miss > *error) ++result_.outside_bound;
      return;
    }
    ++result_.inside;
    if (window_.events >= kFewestEvents && timebase.unit().reaches(event.ts - window_.start, kWindow))
      close_window();
    if (window_.events++ == 0) window_.start = event.ts;
    window_.earlier = std::min(window_.earlier, event.ts - run.first);
    window_.later = std::min(window_.later, run.last - event.ts);
  }

  void close_window() {
    if (window_.events > 0) result_.slack.add(std::max(window_.earlier, window_.later).count, window_.events);
    window_ = {};
  }

  struct Window {
    std::uint64_t events = 0;
    HostTime start;
    HostDuration earlier{INT64_MAX};
    HostDuration later{INT64_MAX};
  };

  StreamCursor cursor_;
  HostTime until_;
  SyncCheck& result_;
  HostTime previous_end_{-kMaxStamp};
  Window window_;
  std::uint64_t judged_ = 0;
  std::uint64_t unjudged_ = 0;
};

// One guess at a guest's threads, and how the events bear it out.
struct Trial {
  SyncCheck result;
  std::optional<CpuId> unjudged_cpu;
};

void run_trials(const Host& host, TimeSpan range, std::deque<Trial>& trials) {
  std::size_t streams = 0;
  for (const Trial& trial : trials) {
    for (const MachineFile* file : trial.result.guest->files) streams += streams_of(*file).size();
  }
  Workers workers(1);
  std::deque<Judge> judges;
  std::vector<Trial*> owners;
  ThreadSet threads;
  for (Trial& trial : trials) {
    for (const Guest::Part& part : trial.result.guest->parts) {
      const ThreadSet& own = part.knows_threads() ? part.threads : trial.result.threads;
      for (const Stream& stream : streams_of(*part.file)) {
        judges.emplace_back(stream, workers, block_bytes_for(streams), range, trial.result);
        owners.push_back(&trial);
        threads.push_back(raw(stream.cpu) < own.size() ? own[raw(stream.cpu)] : Pid::kIdle);
      }
    }
  }
  find_runs(
      host.file(), threads, [&](std::size_t index, const Run& run) { judges[index].add(run); }, range);
  for (std::size_t i = 0; i < judges.size(); ++i) {
    if (judges[i].mostly_unjudged()) owners[i]->unjudged_cpu = judges[i].cpu();
  }
}

// Why the guest's times cannot be right, whatever its threads did.
std::string impossibility(const SyncCheck& result, const MachineFile& host) {
  for (const Guest::Part& part : result.guest->parts) {
    if (!part.mismatch.empty()) return part.mismatch + "; use the two files that were recorded together";
  }
  // A vCPU that ran left entries in a host's trace that has them all.
  const Coverage coverage(host);
  if (result.unjudged == 0 || !coverage.runs || !coverage.all_cpus || !shortfalls_of(host).empty()) return {};
  const TimeSpan traced = span_of(host);
  for (const MachineFile* file : result.guest->files) {
    const TimeSpan own = span_of(*file);
    if (!file->has_sync() || (own.first <= traced.last && own.last >= traced.first)) return {};
  }
  return "all its events lie outside the host's trace, so its offset is wrong; 'tsync-host resync' can repair "
         "that";
}

std::string doubt_about(const Trial& trial, const MachineFile& host) {
  const SyncCheck& result = trial.result;
  if (!result.guest->files[0]->has_sync())
    return "the guest's file has no sync data; 'tsync-host resync' can find it";
  if (host.catalog().by_name("kvm_entry") == nullptr || host.catalog().by_name("kvm_exit") == nullptr)
    return "the host's file lacks kvm_entry and kvm_exit; record them";
  if (result.threads.empty())
    return "no thread in the host's file is known to be this guest's; give them with --threads";
  if (result.outside > 0)
    return "events lie where their vCPU was not running; 'tsync-host resync' can repair that";
  if (host.masks_cpus() || host.filters("kvm", "kvm_entry") || host.filters("kvm", "kvm_exit"))
    return "a mask or filter on the host hides some of the vCPUs' runs; record without it";
  if (result.inside < kFewestEvents)
    return fmt::format("only {} events could be judged; record for longer", result.inside);
  if (trial.unjudged_cpu)
    return fmt::format("most events of vCPU {} lie where the host's trace is silent", raw(*trial.unjudged_cpu));
  if (host.timebase().unit().reaches({result.slack.median()}, kWidestSlack))
    return "the vCPUs exit so rarely that the map could be far off unnoticed";
  return {};
}

SyncCheck conclude(Trial trial, const MachineFile& host) {
  SyncCheck& result = trial.result;
  result.reason = impossibility(result, host);
  if (!result.reason.empty() || result.outside > 0) result.verdict = SyncCheck::Verdict::kViolated;
  if (result.reason.empty()) result.reason = doubt_about(trial, host);
  if (result.reason.empty()) result.verdict = SyncCheck::Verdict::kOk;
  return std::move(result);
}

}  // namespace

const Histogram* SyncCheck::bound() const {
  if (stated.count() > 0) return &stated;
  return verdict == Verdict::kOk ? &slack : nullptr;
}

std::string_view name_of(SyncCheck::Verdict verdict) {
  return verdict == SyncCheck::Verdict::kOk         ? "ok"
         : verdict == SyncCheck::Verdict::kViolated ? "violated"
                                                    : "inconclusive";
}

std::vector<SyncCheck> check_sync(const Recording& recording, TimeSpan range) {
  const Host& host = recording.required_host();
  std::optional<std::vector<ThreadSet>> all_threads;
  std::deque<Trial> trials;
  for (const Guest& guest : recording.guests()) {
    std::vector<ThreadSet> candidates = {guest.parts.back().threads};
    if (!guest.parts.back().knows_threads()) {
      if (!all_threads) all_threads = find_vcpu_threads(host);
      candidates = candidate_threads(host, *guest.files.back(), *all_threads);
    }
    if (candidates.size() > kMostCandidates) candidates.clear();
    if (candidates.size() != 1) candidates.emplace_back();  // the outcome if no candidate stands out
    for (ThreadSet& threads : candidates) trials.push_back({{&guest, std::move(threads)}});
  }
  run_trials(host, range, trials);

  std::vector<SyncCheck> results;
  for (const Guest& guest : recording.guests()) {
    std::vector<Trial*> own;
    std::vector<Trial*> clean;
    for (Trial& trial : trials) {
      if (trial.result.guest != &guest) continue;
      own.push_back(&trial);
      if (trial.result.outside == 0 && trial.result.inside >= kFewestEvents) clean.push_back(&trial);
    }
    results.push_back(conclude(std::move(clean.size() == 1 ? *clean[0] : *own.back()), host.file()));
  }
  return results;
}

}  // namespace tsync
