#include "host/session/kernel.h"

#include <sched.h>
#include <sys/eventfd.h>

#include <thread>

#include "common/base/cpus.h"
#include "common/ftrace/x86.h"
#include "host/session/cause_probes.h"
#include "host/session/kvm_watch.h"
#include "host/session/stall_watch.h"

namespace tsync {
namespace {

// The quickest of several batches, in which two threads on one CPU hand it back and forth.
std::int64_t time_handovers() {
  constexpr int kBatches = 12;
  constexpr int kRounds = 16;
  std::int64_t quickest = INT64_MAX;
  std::thread([&] {
    avoid_isolated_cpus();
    run_on({static_cast<std::uint32_t>(sched_getcpu())});
    const File there(eventfd(0, EFD_CLOEXEC), "eventfd");
    const File back(eventfd(0, EFD_CLOEXEC), "eventfd");
    const std::jthread partner([&] {
      eventfd_t count = 0;
      for (int i = 0; i < kBatches * kRounds; ++i) {
        eventfd_read(there.descriptor(), &count);
        eventfd_write(back.descriptor(), 1);
      }
    });
    eventfd_t count = 0;
    for (int batch = 0; batch < kBatches; ++batch) {
      const std::int64_t began = steady_ns();
      for (int i = 0; i < kRounds; ++i) {
        eventfd_write(there.descriptor(), 1);
        eventfd_read(back.descriptor(), &count);
      }
      quickest = std::min(quickest, steady_ns() - began);
    }
  }).join();
  return quickest / kRounds / 2;
}

class FtraceTracer : public HostTracer, private BareClock {
 public:
  FtraceTracer(const SessionConfig& config, const ClockChoice& choice, CaptureSink sink)
      : clock_(choice.kernel_name()),
        capture_(config.host_spec(), choice.kernel_name(), std::move(sink), SymbolNeed::kNone,
                 probes_for(config.host_spec())) {
    if (!config.no_agent) watch_.emplace(choice, clock_);
    if (config.flight.stall_ns) stalls_.emplace();
  }

  KvmWitness& kvm() override { return watch_ ? static_cast<KvmWitness&>(*watch_) : *this; }
  HostStamp now() const override { return {clock_.now()}; }
  std::uint64_t events_written() const override { return capture_.events_written(); }
  Anchor anchor() const override { return clock_.anchor(); }
  PageLayout layout() const override { return capture_.layout(); }
  std::int64_t feed(StallDetector& detector) override { return stalls_->feed(detector); }
  void start() override { capture_.start(); }
  void release() override { capture_.release(); }
  void hold() override { capture_.hold(); }
  void stop() override { capture_.stop(); }

  void follow(const Threads& threads) override {
    capture_.sieve_defaults(vm_events(), threads.of_vms);
    const std::string filter = thread_filter(threads.candidates);
    if (std::exchange(filter_, filter) == filter) return;
    capture_.filter_defaults(vcpu_events(), filter);
    if (watch_) watch_->limit_edges(filter);
    if (stalls_) stalls_->follow(threads.vcpus);
  }

 private:
  TraceClock clock_;  // first, while the top buffer has its own clock
  Capture capture_;

  std::optional<KvmWatch> watch_;
  std::optional<StallWatch> stalls_;
  std::string filter_;
};

class Linux : public Kernel {
  void require_access() const override { require_tracefs(); }
  std::int64_t steady_ns() const override { return tsync::steady_ns(); }
  std::int64_t wall_ns() const override {
    return std::chrono::nanoseconds(std::chrono::system_clock::now().time_since_epoch()).count();
  }
  VmDirectory vms() const override { return VmDirectory(); }
  std::vector<std::string> clocks() const override { return available_clocks(); }
  TickScale tsc_scale() const override { return x86::tsc_scale(); }
  std::int64_t time_a_switch() const override { return time_handovers(); }
  std::unique_ptr<HostTracer> trace(const SessionConfig& config, const ClockChoice& choice,
                                    CaptureSink sink) override {
    remove_stale_instances();
    return std::make_unique<FtraceTracer>(config, choice, std::move(sink));
  }
};

}  // namespace

Kernel& this_kernel() {
  static Kernel* const kernel = new Linux;  // sessions may outlive main()
  return *kernel;
}

}  // namespace tsync
