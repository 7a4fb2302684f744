#pragma once

#include <deque>
#include <mutex>

#include "common/base/folder.h"
#include "host/session/kernel.h"
#include "host/spool/journal_entries.h"

namespace tsync {

// The second tier: the scheduler's and rare events, in the kernel's buffers. Nobody reads them until a trip.
// What is read stays here a while, so that one recording takes nothing from the next.
class Ring {
 public:
  // What a recording says besides its events.
  struct Context {
    std::int64_t from = 0;  // steady
    std::int64_t tripped = 0;
    std::string trigger;
    std::vector<Vm> vms;
    std::vector<ThreadSample> samples;
    std::vector<CpuQuota> quotas;
    std::vector<ProcessInfo> processes;
  };

  // Slow, as are write() and the destructor.
  Ring(Kernel& kernel, std::uint64_t buffer_kb);

  // Measured as it was switched on.
  std::int64_t event_cost_ns() const { return event_cost_ns_; }
  std::uint64_t events_written() const { return tracer_->events_written(); }
  std::int64_t stamp() const { return tracer_->kvm().now().count; }
  // It has failed, or has met too many tasks, and a new one should take over.
  bool worn_out() const;

  // Each begin() is followed by one write(). In between, nothing is overwritten.
  void begin();
  // Returns the number of CPUs whose events do not reach back to the start.
  std::size_t write(const std::function<Folder()>& make_folder, const Context& context);

 private:
  using Pieces = std::vector<std::deque<std::string>>;  // by CPU

  void keep(const Metadata& piece);
  void keep(std::uint32_t cpu, std::string_view pages);
  Pieces take_pieces(std::int64_t keep_from);

  Kernel& kernel_;
  SessionConfig config_;
  ClockChoice choice_{Clock::kMonoRaw};
  std::int64_t event_cost_ns_ = 0;

  mutable std::mutex mutex_;
  std::vector<Metadata> description_;
  TaskNameTable names_;
  Pieces pieces_;
  std::size_t bytes_ = 0;
  int begun_ = 0;
  bool failed_ = false;

  std::unique_ptr<HostTracer> tracer_;  // last, as its threads use the rest
};

}  // namespace tsync
