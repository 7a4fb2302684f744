#include "host/model/vcpu_tracker.h"

#include "common/clock/evidence.h"

namespace tsync {

VcpuTracker::VcpuTracker(const Vcpu& own, const Scheduler::Thread& thread, const MachineModel& host,
                         const Tasks& tasks, TimeSpan span, Surroundings& around)
    : vcpu(own),
      thread_(thread),
      host_(host),
      coverage_(host.coverage()),
      span_(span),
      around_(around),
      presence_(fast_path_of(host.file())),
      stall_(tasks, host.file().timebase().unit()) {}

void VcpuTracker::take_edge(HostTime now, const Event& event, const Meaning& meaning, ExitReasons& reasons) {
  const Gaps& gaps = host_.scheduler().gaps();
  const bool enters = meaning.role == Role::kKvmEntry;
  const std::optional<Run> run =
      enters ? presence_.enter(event, gaps, !coverage_.all_cpus) : presence_.leave(event, gaps);
  if (std::exchange(exit_unlogged_, false) && !enters) return name_exit(event, meaning, reasons);
  const bool whole = enters ? !run : run->seen;
  const bool ran =
      run && run->seen && (place_ == Place::kGuest || (!enters && open_.time.first == left_guest_));
  if (ran) open_.state = VcpuState::kGuest;  // even if the fast path logged no entry
  if (!ran && (enters ? place_ == Place::kGuest : !whole || place_ != Place::kGuest))
    open_.state = VcpuState::kUnknown;  // an edge is missing
  close_span(now);
  // With no switches the time cannot be divided, and is taken whole.
  if (exit_ && !coverage_.switches)
    exit_->handling = whole && coverage_.runs ? std::optional(now - left_guest_) : std::nullopt;
  if (exit_) exit_->time = {left_guest_, now};
  close_exit(enters);
  place_ = Place::kGuest;
  halted_ = polling_ = false;
  if (enters) return;
  open_exit(now);
  name_exit(event, meaning, reasons);
}

void VcpuTracker::open_exit(HostTime now) {
  place_ = Place::kKernel;
  reason_ = ExitId::kUnknown;
  left_guest_ = now;
  const TaskId task =
      guest_cpu != nullptr && now <= guest_cpu->trace_end ? guest_cpu->task() : TaskId::kUnknown;
  if (now >= span_.first) exit_ = {reason_, 0, task, HostDuration{}};
}

void VcpuTracker::name_exit(const Event& event, const Meaning& meaning, ExitReasons& reasons) {
  place_ = Place::kKernel;
  reason_ = reasons.of(event, meaning);
  if (exit_) exit_->reason = reason_;
  if (exit_) exit_->address = static_cast<std::uint64_t>(meaning.number(event, 2));
  halted_ = polling_ = reasons.kind(reason_) == ExitKind::kHalt;
}

void VcpuTracker::rename_exit(ExitId reason) {
  reason_ = open_.reason = reason;
  if (exit_) exit_->reason = reason;
}

// No handler runs in a guest. On arm64, and on AMD up to Linux 6.1, it comes before kvm_exit is logged.
void VcpuTracker::interrupted(HostTime now) {
  if (place_ != Place::kGuest || host_.scheduler().gaps().on_cpu_since(thread_.cpu, presence_.since())) return;
  close_span(now);
  open_exit(now);
  exit_unlogged_ = true;
}

void VcpuTracker::take_kvm(HostTime now, const Event& event, const Meaning& meaning, ExitReasons& reasons) {
  constexpr int kKvmExitHlt = 5;
  // A halt that only polled is a later one.
  if (sleep_undecided_)
    settle_sleep(meaning.role == Role::kHaltEnd && meaning.number(event, 1) != 0 ? VcpuState::kIdle
                                                                                 : sleep_without_halt());
  if (meaning.role == Role::kKvmEntry || meaning.role == Role::kKvmExit) {
    take_edge(now, event, meaning, reasons);
  } else if (meaning.role == Role::kCpuid) {
    if (static_cast<std::uint32_t>(meaning.number(event, 0)) != kProbeLeaf) return;
    rename_exit(ExitId::kProbe);
  } else if (meaning.role == Role::kWaitTrap) {
    if (meaning.number(event, 0) == 0) return;
    rename_exit(ExitId::kWfe);
    halted_ = polling_ = false;
    if (open_.state == VcpuState::kIdle) open_.state = VcpuState::kHypervisor;
  } else if (meaning.role == Role::kUserspaceExit) {
    place_ = Place::kVmm;
    entered_vmm_ = now;
    polling_ = false;
    vmm_halts_ = meaning.number(event, 0) == kKvmExitHlt && meaning.number(event, 1) >= 0;
  } else if (meaning.role == Role::kHaltEnd) {
    halted_ = halted_ || place_ == Place::kUnknown;
    place_ = Place::kKernel;
    polling_ = false;
  } else if (meaning.number(event, 0) != 0) {  // loading the guest's FPU state begins KVM_RUN
    place_ = Place::kKernel;
  }
  refresh(now);
}

void VcpuTracker::moved(HostTime now, const Scheduler::Stay& left, Scheduler::Trust trust) {
  using State = Scheduler::State;
  using Trust = Scheduler::Trust;
  if (sleep_undecided_ && (left.state == State::kRunning && thread_.state != State::kPreempted))
    settle_sleep(sleep_without_halt());
  if (exit_) exit_->left_cpu = true;
  const bool unsure = trust == Trust::kUnsure && coverage_.switches;
  if (unsure) open_.state = VcpuState::kUnknown;
  if (trust == Trust::kCpuUnsure) open_.holder = TaskId::kUnknown;
  for (StateSpan& span : held_) {
    if (unsure && span.time.first >= left.since) span.state = VcpuState::kUnknown;
  }
  if (left.asleep()) {
    const WaitRef& wait = thread_.waits.latest();
    const bool is_this = wait && wait->span.first == left.since && open_.state != VcpuState::kIdle;
    if (is_this && (!longest_sleep_ || wait->lost > longest_sleep_->lost)) longest_sleep_ = wait;
  }
  if (left.state == State::kAsleep && !coverage_.runs && !unsure && thread_.state != State::kUnknown) {
    release_held();
    sleep_undecided_ = now > std::max(open_.time.first, span_.first);
    close_span(now);
  }
  if (!sleep_undecided_) release_held();

  if (thread_.asleep() || thread_.state == State::kPreempted)
    polling_ = false;  // KVM polls only while it is alone
  if (thread_.state == State::kUnknown || (thread_.state != State::kRunning && place_ == Place::kGuest))
    place_ = Place::kUnknown;
  refresh(now);
}

// Every halt that sleeps ends in kvm_vcpu_wakeup. Without that event or kvm_fpu, nothing shows a return from
// the VMM, so only a sleep that follows the exit to it at once is taken for the VMM's.
VcpuState VcpuTracker::sleep_without_halt() const {
  const StateSpan& sleep = held_.empty() ? open_ : held_.front();
  const auto at_once = host_.file().timebase().unit().of(std::chrono::milliseconds(1));
  const bool in_vmm =
      sleep.in_vmm && (coverage_.vmm_returns || (at_once && sleep.time.first - entered_vmm_ < *at_once));
  if (in_vmm) return vmm_halts_ ? VcpuState::kIdle : VcpuState::kBlocked;
  return coverage_.halt_ends && sleep_undecided_ ? VcpuState::kBlocked : VcpuState::kUnknown;
}

void VcpuTracker::settle_sleep(VcpuState state) {
  if (!held_.empty()) held_.front().state = state;
  if (state != VcpuState::kBlocked) longest_sleep_.reset();
  sleep_undecided_ = false;
  release_held();
  if (!stands_still(open_.state)) close_stall(open_.state);
}

VcpuState VcpuTracker::state() const {
  using State = Scheduler::State;
  if (thread_.state == State::kUnknown) return VcpuState::kUnknown;
  if (thread_.state == State::kPreempted) return VcpuState::kPreempted;
  if (thread_.state == State::kWoken) return VcpuState::kWaiting;
  if (thread_.state == State::kAsleepDeeply) return VcpuState::kBlocked;
  if (!coverage_.runs) {
    if (!coverage_.switches || thread_.state == State::kAsleep) return VcpuState::kUnknown;
    if (host_.interrupts(thread_.cpu).depth > 0) return VcpuState::kHostIrq;
    return place_ == Place::kVmm && coverage_.vmm_returns ? VcpuState::kVmm : VcpuState::kRunning;
  }
  if (place_ == Place::kGuest) return VcpuState::kGuest;
  if (place_ == Place::kUnknown || !coverage_.switches) return VcpuState::kUnknown;
  if (thread_.state == State::kAsleep)
    return (place_ == Place::kVmm ? vmm_halts_ : halted_) ? VcpuState::kIdle : VcpuState::kBlocked;
  if (host_.interrupts(thread_.cpu).depth > 0) return VcpuState::kHostIrq;
  if (place_ == Place::kVmm) return VcpuState::kVmm;
  return polling_ ? VcpuState::kIdle : VcpuState::kHypervisor;
}

void VcpuTracker::refresh(HostTime now) {
  constexpr int kRealTimeLimit = 100;
  const VcpuState next = state();
  const TaskId holder = thread_.queued() ? around_.holder_for(*this, thread_.cpu)
                        : next == VcpuState::kHostIrq
                            ? around_.as_shown(host_.interrupts(thread_.cpu).outermost)
                            : TaskId::kUnknown;
  // A sleep is always a span of its own, since it may yet turn out unknown.
  if (next == open_.state && holder == open_.holder && thread_.cpu == open_.host_cpu &&
      reason_ == open_.reason && next != VcpuState::kIdle && !(thread_.since == now && thread_.asleep()))
    return;
  close_span(now);
  const Scheduler::Cpu& cpu = host_.scheduler().cpu(thread_.cpu);
  const bool outranks =
      thread_.priority < kRealTimeLimit && (cpu.pid == Pid::kIdle || cpu.priority >= kRealTimeLimit);
  open_ = {{now, now}, next, place_ == Place::kVmm, outranks, reason_, thread_.cpu, holder};
  // In a trace with no exits, a sleep may yet turn out to go on with the stall.
  const bool undecided = !coverage_.runs && thread_.state == Scheduler::State::kAsleep;
  if (!stands_still(next) && held_.empty() && !undecided) close_stall(next);
}

void VcpuTracker::blame_interrupt(HostTime now, TaskId interrupt, HostTime since) {
  close_span(std::max(since, open_.time.first));
  const StateSpan before = open_;
  open_.holder = around_.as_shown(interrupt);
  open_.outranks_holder = false;
  close_span(now);
  open_.holder = before.holder;
  open_.outranks_holder = before.outranks_holder;
}

void VcpuTracker::close_span(HostTime now) {
  constexpr std::size_t kMostHeld = 1 << 14;
  StateSpan span = open_;
  span.time = {std::max(span.time.first, span_.first), now};
  open_.time.first = now;
  if (span.time.first >= span.time.last) return;
  const bool doubtful =
      thread_.queued() && is_runnable(span.state) && host_.scheduler().gaps().anywhere_since(thread_.since);
  if (!doubtful && !sleep_undecided_ && held_.empty()) return emit(span);
  held_.push_back(span);
  if (held_.size() < kMostHeld) return;
  sleep_undecided_ = false;
  release_held();
}

void VcpuTracker::release_held() {
  for (const StateSpan& span : held_) emit(span);
  held_.clear();
}

void VcpuTracker::emit(const StateSpan& span) {
  if (stands_still(span.state) && !stall_.open()) before_stall_ = last_told_;
  last_told_ = span.state;
  stands_still(span.state) ? stall_.extend(span) : close_stall(span.state);
  if (exit_ && span.state == VcpuState::kUnknown) exit_->handling.reset();
  if (exit_ && exit_->handling && stands_still(span.state) && !is_runnable(span.state))
    *exit_->handling += span.time.length();
  around_.tell(*this, span);
}

void VcpuTracker::close_stall(VcpuState followed_by) {
  if (!stall_.open()) return;
  Stall& stall = stall_.close(followed_by);
  stall.vcpu = vcpu.id;
  stall.preceded_by = before_stall_;
  stall.sleep =
      longest_sleep_ && longest_sleep_->span.first < stall.time.last ? std::move(longest_sleep_) : nullptr;
  around_.tell(*this, stall);
}

void VcpuTracker::close_exit(bool reentered) {
  if (!exit_) return;
  if (!reentered) exit_->handling.reset();
  around_.tell(*this, *exit_);
  exit_.reset();
}

void VcpuTracker::finish() {
  if (sleep_undecided_) {
    // A halt's own event comes as soon as the thread runs, which may be just past the end.
    HostDuration ran = open_.state == VcpuState::kRunning ? span_.last - open_.time.first : HostDuration{};
    for (const StateSpan& span : held_)
      ran += span.state == VcpuState::kRunning ? span.time.length() : HostDuration{};
    sleep_undecided_ =
        host_.file().timebase().unit().reaches(ran, std::chrono::milliseconds(20)) &&
        !host_.scheduler().gaps().anywhere_since(held_.empty() ? open_.time.first : held_.front().time.first);
    settle_sleep(sleep_without_halt());
  }
  if (!coverage_.runs && coverage_.switches && thread_.state == Scheduler::State::kAsleep)
    open_.state = sleep_without_halt();
  // Nothing confirms a state that a gap may have ended.
  if (thread_.state != Scheduler::State::kRunning && host_.scheduler().gaps().anywhere_since(thread_.since)) {
    open_.state = VcpuState::kUnknown;
    for (StateSpan& span : held_) span.state = VcpuState::kUnknown;
  }
  close_span(span_.last);
  release_held();
  close_stall(VcpuState::kUnknown);
  close_exit(false);
}

}  // namespace tsync
