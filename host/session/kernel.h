#pragma once

// All that a session asks of the machine that it runs on. Tests and the simulation stand in for it.

#include <memory>

#include "common/clock/wall_clock.h"
#include "common/ftrace/capture.h"
#include "host/session/clock_choice.h"
#include "host/session/stall_detector.h"
#include "host/sync/exit_matcher.h"
#include "host/vm/discovery.h"

namespace tsync {

// What the host sees of its guests' clocks.
class KvmWitness {
 public:
  struct Step {
    std::int32_t thread;   // 0: any vCPU's clock may have stepped
    std::int32_t process;  // 0 if it is not known
    StepWindow window;
  };

  virtual ~KvmWitness() = default;
  virtual HostStamp now() const = 0;
  virtual WallSample sample_wall_clock() const = 0;
  virtual bool sees_probes() const = 0;
  virtual bool sees_steps() const = 0;
  // Entries and exits are recorded only while probes are under way.
  virtual void watch_edges(bool on) = 0;
  // It has been given all that has happened so far.
  virtual ExitMatcher& matcher() = 0;
  virtual std::vector<Step> take_steps() = 0;
  virtual std::int32_t process_of(std::int32_t thread) const = 0;
  // For each guest CPU, a reader of KVM's own account of its TSC. One that cannot read it gives none.
  using ClockReader = std::function<std::optional<KvmClock>()>;
  virtual std::vector<ClockReader> clock_readers(std::int32_t vmm,
                                                 const std::vector<std::int32_t>& threads) const = 0;
};

// With no guest to sync, nothing is watched, and an exit costs nothing more.
class BareClock : public KvmWitness {
 public:
  WallSample sample_wall_clock() const override { return {}; }
  bool sees_probes() const override { return false; }
  bool sees_steps() const override { return false; }
  void watch_edges(bool) override {}
  ExitMatcher& matcher() override { return matcher_; }
  std::vector<Step> take_steps() override { return {}; }
  std::int32_t process_of(std::int32_t) const override { return 0; }
  std::vector<ClockReader> clock_readers(std::int32_t, const std::vector<std::int32_t>&) const override {
    return {};
  }

 private:
  ExitMatcher matcher_;
};

// The host's side of one recording. Capture tells what the last four do.
class HostTracer {
 public:
  struct Threads {
    std::vector<std::int32_t> vcpus;
    std::vector<std::int32_t> candidates;  // those, and any that may be one
    std::vector<std::int32_t> of_vms;      // those, and the VMs' helpers
  };

  virtual ~HostTracer() = default;
  virtual KvmWitness& kvm() = 0;
  virtual Anchor anchor() const = 0;
  virtual PageLayout layout() const = 0;
  // Since it started, whether or not they were read.
  virtual std::uint64_t events_written() const = 0;
  // Keeps the default KVM events of all other threads out of the trace.
  virtual void follow(const Threads& threads) = 0;
  // Gives the detector what has happened, and returns the steady time up to which that is all.
  virtual std::int64_t feed(StallDetector& detector) = 0;
  virtual void start() = 0;
  virtual void release() = 0;
  virtual void hold() = 0;
  virtual void stop() = 0;
};

class Kernel {
 public:
  virtual ~Kernel() = default;
  // Throws, with the fix, if this user may not trace.
  virtual void require_access() const = 0;
  virtual std::int64_t steady_ns() const = 0;
  virtual std::int64_t wall_ns() const = 0;
  virtual VmDirectory vms() const = 0;
  virtual std::vector<std::string> clocks() const = 0;
  virtual TickScale tsc_scale() const = 0;
  // What it takes, just now, for a thread to wake another and leave it the CPU.
  virtual std::int64_t time_a_switch() const = 0;
  // Slow, and so for a worker.
  virtual std::unique_ptr<HostTracer> trace(const SessionConfig& config, const ClockChoice& choice,
                                            CaptureSink sink) = 0;
};

Kernel& this_kernel();

}  // namespace tsync
