#include "host/sync/check.h"

#include <deque>

#include "common/base/units.h"
#include "host/sync/runs.h"
#include "host/timeline/stream_cursor.h"
#include "host/timeline/vcpu_threads.h"

namespace tsync {
namespace {

constexpr std::uint64_t kFewestEvents = 100;
constexpr std::int64_t kWidestSlack = kNsPerMs;
constexpr std::int64_t kWindow = kNsPerSecond;  // in which the map's error is taken as constant
constexpr std::size_t kMostCandidates = 64;

// Judges one stream's events against its thread's runs, as those arrive.
class Judge {
 public:
  Judge(const Recording& recording, const Stream& stream, Workers& workers, std::size_t block_bytes,
        SyncCheck& result)
      : cursor_(recording, stream, workers, block_bytes, INT64_MIN), result_(result) {}

  void add(const Run& run) {
    for (; !cursor_.done() && (cursor_.head().ts <= run.to || run.to == kMaxStamp); cursor_.advance()) {
      if (!cursor_.head().missed) judge(cursor_.head(), run);
    }
    previous_ = run;
    if (run.to == kMaxStamp) close_window();
  }

  bool mostly_unjudged() const { return unjudged_ >= kFewestEvents && unjudged_ > judged_; }
  std::uint32_t cpu() const { return cursor_.stream().cpu; }

 private:
  void judge(const Block::Entry& event, const Run& run) {
    const Machine& guest = *cursor_.stream().machine;
    const std::int64_t error =
        guest.has_bounds() ? guest.error_of(cpu(), event.stamp).value_or(kUnknownError) : kUnknownError;
    if (error != kUnknownError) result_.stated.add(error);
    // An event may step back in time, into a stretch that is already past.
    if ((event.ts >= run.from && !run.seen) || event.ts <= previous_.to) {
      ++result_.unjudged;
      ++unjudged_;
      return;
    }
    ++judged_;
    if (event.ts < run.from) {
      const std::int64_t miss = std::min(run.from - event.ts, event.ts - previous_.to);
      ++result_.outside;
      result_.worst_miss = std::max(result_.worst_miss, miss);
      if (error != kUnknownError && miss > error) ++result_.outside_bound;
      return;
    }
    ++result_.inside;
    if (window_.events >= kFewestEvents && event.ts - window_.start > kWindow) close_window();
    if (window_.events++ == 0) window_.start = event.ts;
    window_.earlier = std::min(window_.earlier, event.ts - run.from);
    window_.later = std::min(window_.later, run.to - event.ts);
  }

  void close_window() {
    if (window_.events > 0) result_.slack.add(std::max(window_.earlier, window_.later), window_.events);
    window_ = {};
  }

  struct Window {
    std::uint64_t events = 0;
    std::int64_t start = 0;
    std::int64_t earlier = INT64_MAX;
    std::int64_t later = INT64_MAX;
  };

  StreamCursor cursor_;
  SyncCheck& result_;
  Run previous_{-kMaxStamp, -kMaxStamp};
  Window window_;
  std::uint64_t judged_ = 0;
  std::uint64_t unjudged_ = 0;
};

// One guess at a guest's threads, and how the events bear it out.
struct Trial {
  ThreadSet threads;
  SyncCheck result;
  std::optional<std::uint32_t> unjudged_cpu;
};

void run_trials(const Recording& recording, std::deque<Trial>& trials) {
  std::size_t streams = 0;
  for (const Trial& trial : trials) streams += streams_of(*trial.result.guest).size();
  Workers workers(1);
  std::deque<Judge> judges;
  std::vector<Trial*> owners;
  std::vector<std::int32_t> threads;
  for (Trial& trial : trials) {
    for (const Stream& stream : streams_of(*trial.result.guest)) {
      judges.emplace_back(recording, stream, workers, block_bytes_for(streams), trial.result);
      owners.push_back(&trial);
      threads.push_back(stream.cpu < trial.threads.size() ? trial.threads[stream.cpu] : 0);
    }
  }
  find_runs(recording, threads, HostUnit::kTimeline,
            [&](std::size_t index, const Run& run) { judges[index].add(run); });
  for (std::size_t i = 0; i < judges.size(); ++i) {
    if (judges[i].mostly_unjudged()) owners[i]->unjudged_cpu = judges[i].cpu();
  }
}

std::string doubt_about(const Trial& trial, const Machine& host) {
  const SyncCheck& result = trial.result;
  const Machine& guest = *result.guest;
  if (!guest.mismatch.empty()) return guest.mismatch;
  if (!guest.has_sync()) return "the guest's file has no sync data; 'tsync-host resync' can find it";
  if (host.catalog().by_name("kvm_entry") == nullptr || host.catalog().by_name("kvm_exit") == nullptr) {
    return "the host's file lacks kvm_entry and kvm_exit; record them";
  }
  if (trial.threads.empty())
    return "no thread in the host's file is known to be this guest's; give them with --threads";
  if (result.outside > 0) return {};
  if (host.masks_cpus() || host.filters("kvm", "kvm_entry") || host.filters("kvm", "kvm_exit")) {
    return "a mask or filter on the host hides some of the vCPUs' runs; record without it";
  }
  if (result.inside < kFewestEvents)
    return fmt::format("only {} events could be judged; record for longer", result.inside);
  if (trial.unjudged_cpu)
    return fmt::format("most events of vCPU {} lie where the host's trace is silent", *trial.unjudged_cpu);
  if (result.slack.median() > kWidestSlack)
    return "the vCPUs exit so rarely that the map could be far off unnoticed";
  return {};
}

SyncCheck conclude(Trial trial, const Machine& host) {
  SyncCheck& result = trial.result;
  result.reason = doubt_about(trial, host);
  if (result.outside > 0) {
    result.verdict = SyncCheck::Verdict::kViolated;
    if (result.reason.empty())
      result.reason = "events lie where their vCPU was not running; 'tsync-host resync' can repair that";
  } else if (result.reason.empty()) {
    result.verdict = SyncCheck::Verdict::kOk;
  }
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

std::vector<SyncCheck> check_sync(const Recording& recording) {
  if (recording.host() == nullptr)
    fail("the host's file is missing; name the recording's folder, or both files");
  std::optional<std::vector<ThreadSet>> all_threads;
  std::deque<Trial> trials;
  for (const Machine* guest : recording.guests()) {
    std::vector<ThreadSet> candidates = {guest->vcpu_threads};
    if (!threads_known(*guest)) {
      if (!all_threads) all_threads = find_vcpu_threads(recording);
      candidates = candidate_threads(recording, *guest, *all_threads);
    }
    if (candidates.size() > kMostCandidates) candidates.clear();
    if (candidates.size() != 1) candidates.emplace_back();  // the outcome if no candidate stands out
    for (ThreadSet& threads : candidates) trials.push_back({std::move(threads), {.guest = guest}});
  }
  run_trials(recording, trials);

  std::vector<SyncCheck> results;
  for (Machine* guest : recording.guests()) {
    std::vector<Trial*> own;
    std::vector<Trial*> clean;
    for (Trial& trial : trials) {
      if (trial.result.guest != guest) continue;
      own.push_back(&trial);
      if (trial.result.outside == 0 && trial.result.inside >= kFewestEvents) clean.push_back(&trial);
    }
    Trial& chosen = clean.size() == 1 ? *clean[0] : *own.back();
    guest->vcpu_threads = chosen.threads;
    results.push_back(conclude(std::move(chosen), *recording.host()));
  }
  return results;
}

}  // namespace tsync
