// guest_cpu: a guest's task waited behind another, while the host let their vCPU run.

#include "host/why/detector.h"

namespace tsync::why {
namespace {

// Those that are meant to wait, and our own agent.
bool is_background(const Task& task, int priority) {
  constexpr std::array kNames = {"kworker/", "ksoftirqd/", "kcompactd", "khugepaged",
                                 "kswapd",   "ksmd",       "rcu",       "tsync-guest"};
  return priority > kOrdinaryPriority || std::any_of(kNames.begin(), kNames.end(), [&](const char* name) {
           return task.name().starts_with(name);
         });
}

class GuestCpuWaits : public Detector {
 public:
  explicit GuestCpuWaits(Desk& desk) : Detector(desk, {.waits = true}) {}

  void on_wait(const WaitRef& wait) override {
    const bool for_one_task = !desk_.options.tasks.empty();
    const HostDuration shortest = for_one_task ? HostDuration{} : desk_.length(50ms);
    if (wait->lost < shortest || wait->file == &model_.host().file()) return;
    if (for_one_task ? !desk_.asks_about(wait->task) : wait->kind != Wait::Kind::kRunnable) return;
    // A task that slept was held up by what held up its waker.
    const Wait& root = root_of(*wait);
    const Vcpu* vcpu = model_.vcpu_of(*wait->file, root.cpu);
    if (vcpu == nullptr || root.kind != Wait::Kind::kRunnable || !model_.tasks().is_thread(root.other)) return;
    const Task& task = model_.tasks()[wait->task];
    const Scheduler::Thread* thread = model_.machine_of(*wait->file).scheduler().peek(task.pid);
    if (!for_one_task && is_background(task, thread != nullptr ? thread->priority : kOrdinaryPriority)) return;
    const TimeSpan time = root.span & wait->span;
    const HostDuration lost =
        std::min(time.length(), root.lost) - desk_.absent(*vcpu, time) - desk_.idle(*vcpu, time);
    if (lost < std::max(shortest, time.length() / 8) || !desk_.sync_resolves(*vcpu, lost)) return;
    desk_.file({.vcpu = vcpu->id,
                .time = time,
                .lost = lost,
                .victim = wait->task,
                .blame = {.cause = Cause::kGuestCpu,
                          .culprit = root.other,
                          .group = desk_.group_of(root.other),
                          .sleep = &root != wait.get() ? wait : nullptr},
                .only_victims = true});
  }
};

}  // namespace

std::unique_ptr<Detector> guest_cpu(Desk& desk) { return std::make_unique<GuestCpuWaits>(desk); }

}  // namespace tsync::why
