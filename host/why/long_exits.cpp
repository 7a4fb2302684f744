// One exit that took long: paused, host_memory, vmm, or a split lock.

#include "host/why/detector.h"

namespace tsync::why {
namespace {

class LongExits : public Detector {
 public:
  explicit LongExits(Desk& desk) : Detector(desk, {.stalls = true}) {}

  void on_stall(const Vcpu& vcpu, const Stall& stall) override {
    const HostDuration lost = stall.in_state.in(VcpuState::kBlocked) + stall.in_state.in(VcpuState::kVmm) +
                              stall.in_state.in(VcpuState::kHypervisor);
    if (lost < desk_.long_exit()) return;
    const Seen seen = desk_.clues.of(vcpu, stall.time);
    Blame blame{.place = seen.place, .reason = stall.reason};
    if (stall.sleep && stall.sleep->lost > lost / 4) {
      blame.sleep = stall.sleep;
      blame.culprit = culprit_behind(*stall.sleep);
    }
    std::tie(blame.cause, blame.kind) = judge(vcpu, stall, seen, lost);
    if (blame.kind == "kernel_or_vmm") consult_sample(vcpu, stall, lost, blame);
    if (blame.cause == Cause::kPaused) blame = {.cause = Cause::kPaused, .kind = blame.kind};
    if (blame.cause == Cause::kUnknown) blame.culprit = TaskId::kUnknown;
    if (blame.cause == Cause::kExitStorm) blame.culprit = stall.victim;
    const TaskId victim =
        blame.cause == Cause::kPaused ? TaskId::kUnknown : stall.victim;  // a pause takes from all
    desk_.file({vcpu.id, stall.time, lost, victim, std::move(blame)});
  }

 private:
  // A sample speaks only for the one sleep that it fell in. In a trace with no exits, a stall has only one.
  void consult_sample(const Vcpu& vcpu, const Stall& stall, HostDuration lost, Blame& blame) const {
    const TimeSpan sleep = stall.sleep ? stall.sleep->span : model_.coverage().runs ? TimeSpan{} : stall.time;
    const ThreadSample* sample =
        sleep.length() >= lost / 2 ? sample_within(model_, vcpu.thread, sleep) : nullptr;
    const auto sampled = sample != nullptr && sample->state != 'R'
                             ? blame_for_sleep(model_, vcpu, *sample, sleep)
                             : std::nullopt;
    if (sampled)
      std::tie(blame.cause, blame.kind, blame.code) = std::tie(sampled->cause, sampled->kind, sampled->code);
  }

  // The task that kept the chain's root off its CPU, or else the last thread in it.
  TaskId culprit_behind(const Wait& sleep) const {
    const Wait& root = root_of(sleep);
    if (model_.tasks().is_thread(root.other)) return root.other;
    return &root != &sleep ? root.task : TaskId::kUnknown;
  }

  bool all_stopped(const Vcpu& vcpu, TimeSpan during) const {
    const auto all = model_.vcpus();
    return std::all_of(all.begin(), all.end(), [&](const Vcpu* other) {
      const Seen seen = desk_.clues.of(*other, {during.first - during.length(), during.last});
      return other->vm != vcpu.vm || seen.awaited_condition ||
             model_.present_span(*other).state == VcpuState::kUnknown;
    });
  }

  std::pair<Cause, std::string_view> judge(const Vcpu& vcpu, const Stall& stall, const Seen& seen,
                                           HostDuration lost) const {
    const bool slept = stall.in_state.in(VcpuState::kBlocked) > lost / 2;
    const bool in_vmm = stall.slept_in_vmm || stall.in_state.in(VcpuState::kVmm) > lost / 2;
    if (seen.stopped) return {Cause::kPaused, "signal"};
    if (slept && seen.signalled && desk_.clues.frozen_since(vcpu, stall.time.first))
      return {Cause::kPaused, "freezer"};
    if (slept && seen.signalled && seen.awaited_condition && all_stopped(vcpu, stall.time))
      return {Cause::kPaused, "vmm"};
    if (seen.split_lock) return {Cause::kExitStorm, "split_lock"};
    const bool short_of_memory = seen.memory != Role::kNone && seen.memory <= Role::kCompaction;
    if (short_of_memory || (seen.faulted && !in_vmm && sees_vmm_) ||
        (seen.memory == Role::kNumaBalancing && !slept)) {
      const std::string_view kind = desk_.clues.memory_kind(vcpu, seen, stall.time);
      return {Cause::kHostMemory, kind.empty() && stall.sleep
                                      ? desk_.clues.memory_work(stall.sleep->other, stall.time.first)
                                      : kind};
    }
    if (!sees_vmm_) return {Cause::kUnknown, "kernel_or_vmm"};
    if (in_vmm && slept && seen.signalled && !sees_futexes_) return {Cause::kUnknown, "pause_or_lock"};
    if (in_vmm) return {Cause::kVmm, slept ? "asleep" : "busy"};
    return {Cause::kUnknown, slept ? "asleep_in_kernel" : "long_exit"};
  }

  const bool sees_futexes_ = shows_all(model_.host().file(), Role::kFutex);
  // Else a fault may have been a device's, and any time the VMM's.
  const bool sees_vmm_ = model_.coverage().vmm_exits;
};

}  // namespace

std::unique_ptr<Detector> long_exits(Desk& desk) { return std::make_unique<LongExits>(desk); }

}  // namespace tsync::why
