#include "host/session/kernel.h"

#include "common/ftrace/x86.h"
#include "host/session/cause_probes.h"
#include "host/session/kvm_watch.h"
#include "host/session/stall_watch.h"

namespace tsync {
namespace {

class FtraceTracer : public HostTracer {
 public:
  FtraceTracer(const SessionConfig& config, const ClockChoice& choice, CaptureSink sink)
      : clock_(choice.kernel_name()),
        capture_(config.host_spec(), choice.kernel_name(), std::move(sink), SymbolNeed::kNone,
                 probes_for(config.host_spec())),
        watch_(choice, clock_) {
    if (config.flight.stall_ns) stalls_.emplace();
  }

  KvmWitness& kvm() override { return watch_; }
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
    watch_.limit_edges(filter);
    if (stalls_) stalls_->follow(threads.vcpus);
  }

 private:
  TraceClock clock_;  // first, while the top buffer has its own clock
  Capture capture_;
  KvmWatch watch_;
  std::optional<StallWatch> stalls_;
  std::string filter_;
};

class Linux : public Kernel {
  void require_access() const override { require_tracefs(); }
  std::int64_t steady_ns() const override { return tsync::steady_ns(); }
  VmDirectory vms() const override { return VmDirectory(); }
  std::vector<std::string> clocks() const override { return available_clocks(); }
  TickScale tsc_scale() const override { return x86::tsc_scale(); }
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
