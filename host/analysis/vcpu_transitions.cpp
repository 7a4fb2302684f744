#include "common/clock/evidence.h"
#include "host/analysis/vcpu_model.h"

// What each event does to a vCPU's state.
namespace tsync {

void VcpuModel::take_host(const Event& event, const Meaning& meaning) {
  const std::uint32_t number = event.cpu();
  HostCpu& cpu = cpus_[number];
  // What follows a switch may still carry the old task's pid, so a pid counts only for want of better.
  if (cpu.task == kUnknownTask && coverage_.switches && meaning.role != Role::kMissed &&
      meaning.role != Role::kStack) {
    set_task(number, event.pid());
  }
  switch (meaning.role) {
    case Role::kMissed:
      open_gaps_ = std::max(open_gaps_ - 1, 0);
      break;
    case Role::kSwitch:
      take_switch(event, meaning);
      break;
    case Role::kWaking:
    case Role::kWakeup:
    case Role::kMigrate:
      take_wake(event, meaning);
      break;
    case Role::kIrqEntry:
    case Role::kSoftirqEntry:
    case Role::kIrqExit:
    case Role::kSoftirqExit: {
      const bool enters = meaning.role == Role::kIrqEntry || meaning.role == Role::kSoftirqEntry;
      cpu.irq_depth = std::max(cpu.irq_depth + (enters ? 1 : -1), 0);
      if (cpu.running != nullptr) refresh(*cpu.running);
      break;
    }
    case Role::kKvmEntry:
    case Role::kKvmExit:
    case Role::kUserspaceExit:
    case Role::kHaltEnd:
    case Role::kGuestFpu:
    case Role::kCpuid:
      take_kvm(event, meaning);
      break;
    default:
      break;
  }
  if (event.gap_follows) begin_gap(number);
}

void VcpuModel::take_guest(const Event& event, const Meaning& meaning) {
  GuestSlot& slot = guests_[event.machine().index][event.cpu()];
  slot.cpu.stamp = event.stamp;
  if (slot.thread != nullptr) slot.thread->guest_cpu = &slot.cpu;
  if (!slot.cpu.shows_switches) return;
  std::int32_t task = slot.cpu.task();
  if (meaning.role == Role::kSwitch) {
    task = meaning.id(event, 2);
    names_.learn(event.machine(), task, meaning.text(event, 3));
  } else if (task == kUnknownTask && meaning.role != Role::kMissed && meaning.role != Role::kStack) {
    task = event.pid();
  }
  if (event.gap_follows || task < 0) task = kUnknownTask;
  if (!slot.cpu.run(task, now_)) return;
  for (EventObserver* observer : observers_) observer->on_task(event.machine(), event.cpu(), now_, task);
}

void VcpuModel::take_kvm(const Event& event, const Meaning& meaning) {
  constexpr int kKvmExitHlt = 5;
  HostCpu& cpu = cpus_[event.cpu()];
  const std::int32_t pid = event.pid();
  if (cpu.running == nullptr || cpu.task != pid) {
    const bool proves_vcpu = meaning.role == Role::kKvmEntry || meaning.role == Role::kKvmExit;
    if (find(pid) == nullptr && (pid <= 0 || !proves_vcpu)) return;
    if (find(pid) == nullptr) add_vcpu(pid, nullptr);
    set_task(event.cpu(), pid);
  }
  Thread& thread = *cpu.running;
  if (meaning.role == Role::kKvmEntry || meaning.role == Role::kKvmExit) {
    const bool enters = meaning.role == Role::kKvmEntry;
    if (enters == (thread.place == Place::kGuest)) thread.open.state = VcpuState::kUnknown;  // one is missing
    close_span(thread);
    close_exit(thread, enters);
    cpu.irq_depth = 0;
    thread.place = enters ? Place::kGuest : Place::kKernel;
    if (!enters) {
      thread.reason = reasons_.of(event, meaning);
      thread.left_guest = now_;
      const std::int32_t task = thread.guest_cpu != nullptr && now_ <= thread.guest_cpu->trace_end
                                    ? thread.guest_cpu->task()
                                    : kUnknownTask;
      if (now_ >= span_.first)
        thread.exit = {thread.reason, static_cast<std::uint64_t>(meaning.number(event, 2)), task, 0};
    }
    thread.halted = thread.polling = !enters && reasons_.halts(thread.reason);
  } else if (meaning.role == Role::kCpuid) {
    if (static_cast<std::uint32_t>(meaning.number(event, 0)) != kProbeLeaf) return;
    thread.reason = thread.open.reason = ExitReasons::kProbe;
    if (thread.exit) thread.exit->reason = ExitReasons::kProbe;
  } else if (meaning.role == Role::kUserspaceExit) {
    thread.place = Place::kVmm;
    thread.polling = false;
    thread.vmm_halts = meaning.number(event, 0) == kKvmExitHlt && meaning.number(event, 1) >= 0;
  } else if (meaning.role == Role::kHaltEnd) {
    thread.halted = thread.halted || thread.place == Place::kUnknown;
    thread.place = Place::kKernel;
    thread.polling = false;
  } else if (meaning.number(event, 0) != 0) {  // loading the guest's FPU state begins KVM_RUN
    thread.place = Place::kKernel;
  }
  refresh(thread);
}

void VcpuModel::take_switch(const Event& event, const Meaning& meaning) {
  // The bit that marks preemption has moved between kernels, but has always been above these.
  constexpr std::int64_t kSleepBits = 0xff;
  constexpr std::int64_t kUninterruptible = 2;
  const std::int32_t next = meaning.id(event, 2);
  names_.learn(event.machine(), next, meaning.text(event, 3));
  if (!coverage_.switches) return;
  HostCpu& cpu = cpus_[event.cpu()];
  cpu.irq_depth = 0;
  if (Thread* thread = cpu.running; thread != nullptr && cpu.task == meaning.id(event, 0)) {
    const std::int64_t state = meaning.number(event, 1) & kSleepBits;
    if (state != 0) thread->polling = false;
    move(*thread,
         !sees_every_cpu()                 ? Sched::kUnknown
         : state == 0                      ? Sched::kPreempted
         : (state & kUninterruptible) != 0 ? Sched::kAsleepDeeply
                                           : Sched::kAsleep,
         event.cpu());
  }
  set_task(event.cpu(), next);
}

void VcpuModel::take_wake(const Event& event, const Meaning& meaning) {
  if (!sees_every_cpu() || (meaning.role == Role::kWaking && !coverage_.wakings)) return;
  Thread* thread = find(meaning.id(event, 0));
  const auto cpu = static_cast<std::uint64_t>(meaning.number(event, 1));
  if (thread == nullptr || thread->sched == Sched::kRunning || cpu >= cpus_.size()) return;
  if (meaning.role == Role::kMigrate && !thread->queued()) return;
  move(*thread, thread->queued() ? thread->sched : Sched::kWoken, static_cast<std::uint32_t>(cpu));
}

void VcpuModel::set_task(std::uint32_t number, std::int32_t task) {
  HostCpu& cpu = cpus_[number];
  if (cpu.running != nullptr) move(*cpu.running, Sched::kUnknown, number);
  cpu.task = task = std::max(task, kUnknownTask);
  if (Thread* thread = find(task)) {
    // With no wake-up seen, there is no telling how much of its sleep was a wait.
    if (!thread->queued() && coverage_.switches) thread->open.state = VcpuState::kUnknown;
    if (thread->queued() && thread->cpu != number) thread->open.holder = kUnknownTask;
    move(*thread, Sched::kRunning, number);
  }
  for (Thread* waiting : cpu.queue) refresh(*waiting);
  if (!coverage_.switches) return;
  for (EventObserver* observer : observers_) observer->on_task(*recording_.host(), number, now_, task);
}

void VcpuModel::move(Thread& thread, Sched sched, std::uint32_t cpu) {
  if (thread.sched == Sched::kRunning) cpus_[thread.cpu].running = nullptr;
  if (thread.queued()) std::erase(cpus_[thread.cpu].queue, &thread);
  thread.sched = sched;
  thread.cpu = cpu;
  if (sched == Sched::kRunning) cpus_[cpu].running = &thread;
  if (thread.queued()) cpus_[cpu].queue.push_back(&thread);
  if (sched == Sched::kUnknown || (sched != Sched::kRunning && thread.place == Place::kGuest))
    thread.place = Place::kUnknown;
  refresh(thread);
}

// Any thread that is not seen running elsewhere may run on that CPU meanwhile.
void VcpuModel::begin_gap(std::uint32_t cpu) {
  ++open_gaps_;
  saw_gaps_ = true;
  for (Thread& thread : threads_) {
    if (thread.sched != Sched::kRunning) move(thread, Sched::kUnknown, 0);
  }
  cpus_[cpu].irq_depth = 0;
  set_task(cpu, kUnknownTask);
}

VcpuState VcpuModel::state_of(const Thread& thread) const {
  if (thread.sched == Sched::kUnknown) return VcpuState::kUnknown;
  if (thread.sched == Sched::kPreempted) return VcpuState::kPreempted;
  if (thread.sched == Sched::kWoken) return VcpuState::kWaiting;
  if (thread.sched == Sched::kAsleepDeeply) return VcpuState::kBlocked;
  if (!coverage_.runs || thread.place == Place::kUnknown) return VcpuState::kUnknown;
  if (thread.place == Place::kGuest) return VcpuState::kGuest;
  if (!coverage_.switches) return VcpuState::kUnknown;
  if (thread.sched == Sched::kAsleep) {
    const bool halted = thread.place == Place::kVmm ? thread.vmm_halts : thread.halted;
    return halted ? VcpuState::kIdle : VcpuState::kBlocked;
  }
  if (cpus_[thread.cpu].irq_depth > 0) return VcpuState::kHostIrq;
  if (thread.place == Place::kVmm) return VcpuState::kVmm;
  return thread.polling ? VcpuState::kIdle : VcpuState::kHypervisor;
}

void VcpuModel::refresh(Thread& thread) {
  const VcpuState state = state_of(thread);
  const std::int32_t holder = thread.queued() ? cpus_[thread.cpu].task : kUnknownTask;
  StateSpan& open = thread.open;
  // A sleep is always a span of its own, since it may yet turn out unknown.
  const bool same = state == open.state && holder == open.holder && thread.cpu == open.host_cpu &&
                    thread.reason == open.reason && state != VcpuState::kIdle;
  if (same) return;
  close_span(thread);
  open = {now_, now_, state, thread.place == Place::kVmm, thread.reason, thread.cpu, holder};
  if (!stands_still(state)) close_stall(thread, state);
}

void VcpuModel::close_span(Thread& thread) {
  StateSpan span = thread.open;
  span.from = std::max(span.from, span_.first);
  span.to = thread.open.from = now_;
  if (span.from >= span.to) return;
  stands_still(span.state) ? thread.stall.extend(span) : close_stall(thread, span.state);
  if (thread.exit && span.state == VcpuState::kUnknown) thread.exit->handling_ns.reset();
  if (thread.exit && thread.exit->handling_ns && stands_still(span.state) && !is_runnable(span.state))
    *thread.exit->handling_ns += span.to - span.from;
  for (EventObserver* observer : observers_) observer->on_span(thread.vcpu, span);
}

void VcpuModel::close_stall(Thread& thread, VcpuState followed_by) {
  if (!thread.stall.open()) return;
  const Stall& stall = thread.stall.close(followed_by);
  for (EventObserver* observer : observers_) observer->on_stall(thread.vcpu, stall);
}

void VcpuModel::close_exit(Thread& thread, bool reentered) {
  if (!thread.exit) return;
  if (!reentered) thread.exit->handling_ns.reset();
  for (EventObserver* observer : observers_) observer->on_exit(thread.vcpu, *thread.exit);
  thread.exit.reset();
}

}  // namespace tsync
