#include "host/sync/runs.h"

#include <unordered_map>

#include "host/timeline/timeline.h"

namespace tsync {
namespace {

// When the host's buffers last had a gap, on each CPU and on any.
class Losses {
 public:
  explicit Losses(std::uint32_t cpus) : cpus_(cpus) {}

  void begin(std::uint32_t cpu) {
    ++cpus_[cpu].open;
    ++any_.open;
  }
  void end(std::uint32_t cpu, std::int64_t time) {
    for (Gaps* gaps : {&cpus_[cpu], &any_}) *gaps = {gaps->open - 1, time};
  }
  bool on_cpu_since(std::uint32_t cpu, std::int64_t time) const { return cpus_[cpu].since(time); }
  bool anywhere_since(std::int64_t time) const { return any_.since(time); }

 private:
  struct Gaps {
    int open = 0;
    std::int64_t last_end = INT64_MIN;

    bool since(std::int64_t time) const { return open > 0 || last_end > time; }
  };

  std::vector<Gaps> cpus_;
  Gaps any_;
};

struct Thread {
  enum class Place { kUnknown, kInGuest, kOutside };

  std::vector<std::size_t> indexes;
  Place place = Place::kUnknown;
  std::int64_t since = -kMaxStamp;
  std::uint32_t cpu = 0;
};

}  // namespace

void find_runs(const Recording& recording, const std::vector<std::int32_t>& threads, HostUnit unit,
               const std::function<void(std::size_t, const Run&)>& visit) {
  std::unordered_map<std::int32_t, Thread> known;
  for (std::size_t i = 0; i < threads.size(); ++i) known[threads[i]].indexes.push_back(i);
  const auto emit = [&](const Thread& thread, std::int64_t to, bool seen) {
    for (const std::size_t index : thread.indexes) visit(index, {thread.since, to, seen});
  };

  const Machine& host = *recording.host();
  const EventFormat* entry = host.catalog().by_name("kvm_entry");
  const EventFormat* exit = host.catalog().by_name("kvm_exit");
  if (entry != nullptr && exit != nullptr && !host.filters("kvm", "kvm_entry") &&
      !host.filters("kvm", "kvm_exit")) {
    const bool masked = host.masks_cpus();  // then a thread may have run where we do not look
    Timeline timeline(recording, {.machines = {"host"}});
    Losses losses(host.header().cpu_count);
    for (const Stream* stream : timeline.streams_that_start_lost()) losses.begin(stream->cpu);
    timeline.for_each([&](const Event& event) {
      const std::int64_t time =
          std::clamp(unit == HostUnit::kTimeline ? event.ts : event.stamp, -kMaxStamp, kMaxStamp);
      if (event.is_missed()) losses.end(event.cpu(), time);
      const auto found = event.format == entry || event.format == exit ? known.find(event.pid()) : known.end();
      if (found != known.end() && found->first != 0 && time >= found->second.since) {
        Thread& thread = found->second;
        if (event.format == exit) {
          const bool paired = thread.place == Thread::Place::kInGuest && thread.cpu == event.cpu();
          emit(thread, time, paired && !losses.on_cpu_since(thread.cpu, thread.since));
        } else if (thread.place != Thread::Place::kOutside || masked || losses.anywhere_since(thread.since)) {
          emit(thread, time, false);
        }
        thread.place = event.format == exit ? Thread::Place::kOutside : Thread::Place::kInGuest;
        thread.since = time;
        thread.cpu = event.cpu();
      }
      if (event.gap_follows) losses.begin(event.cpu());
    });
  }
  for (const auto& [pid, thread] : known) emit(thread, kMaxStamp, false);
}

}  // namespace tsync
