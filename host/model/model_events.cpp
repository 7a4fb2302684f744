#include "common/base/text.h"
#include "host/model/model.h"

// What each event does to the model.
namespace tsync {

void Model::take(const Event& event) {
  const Meaning& meaning = meanings_.of(event);
  now_ = std::max(now_, event.ts);
  MachineModel& machine = machines_[event.file().index()];
  if (event.of_guest()) {
    GuestSlot& slot = guests_[event.file().index()][raw(event.cpu())];
    slot.cpu.stamp = event.stamp;
    if (slot.tracker != nullptr) slot.tracker->guest_cpu = &slot.cpu;
    if (event.file().has_sync()) machine.take(now_, event, meaning);
  } else {
    machine.take(now_, event, meaning);
    if (meaning.role >= Role::kKvmEntry && meaning.role <= Role::kCpuid) take_kvm(event, meaning);
    if (meaning.role == Role::kThrottle || meaning.role == Role::kUnthrottle) take_throttle(event, meaning);

    if (event.gap_follows) quotas_[raw(event.cpu())].clear();
  }
  if (event.gap_follows) machine.begin_gap(now_, event.cpu());
  for (Observer* observer : observers_) observer->on_event(event, meaning);
}

void Model::take_kvm(const Event& event, const Meaning& meaning) {
  MachineModel& machine = machines_[0];
  const Scheduler::Thread* thread = machine.scheduler().cpu(event.cpu()).running;
  const bool is_edge = meaning.role == Role::kKvmEntry || meaning.role == Role::kKvmExit;
  if (thread == nullptr || !thread->tag || thread->pid != event.pid()) {
    thread = machine.scheduler().find(event.pid());
    if (thread == nullptr || !thread->tag) {
      if (event.pid() <= Pid::kIdle || (coverage_.runs ? !is_edge : meaning.role == Role::kGuestFpu)) return;
      add_vcpu(event.pid());
    }
    machine.see_running(now_, event.cpu(), event.pid());
    thread = machine.scheduler().cpu(event.cpu()).running;
  }
  if (is_edge) machine.leave_interrupts(event.cpu());
  trackers_[*thread->tag].take_kvm(now_, event, meaning, reasons_);
}

// These fire for the cgroup that has the limit, and then for each below it.
void Model::take_throttle(const Event& event, const Meaning& meaning) {
  const auto& limited = host_.file().annex().quotas;
  const auto id = static_cast<std::uint64_t>(meaning.number(event, 0));
  const auto found =
      std::find_if(limited.begin(), limited.end(), [&](const CpuQuota& each) { return each.id == id; });
  const CpuId cpu = meaning.cpu(event, 1);
  if (found == limited.end() || raw(cpu) >= quotas_.size()) return;
  std::erase(quotas_[raw(cpu)], &*found);
  if (meaning.role == Role::kThrottle) quotas_[raw(cpu)].push_back(&*found);
  refresh_queue(cpu);
}

TaskId Model::holder_for(const VcpuTracker& tracker, CpuId cpu) {
  for (const CpuQuota* quota : quotas_[raw(cpu)]) {
    if (contains(quota->threads, raw(tracker.vcpu.thread)))
      return tasks_.cause(Task::Kind::kQuota, host_, quota->id, [&] { return quota->cgroup; });
  }
  return as_shown(machines_[0].scheduler().cpu(cpu).task);
}

void Model::refresh_queue(CpuId cpu) {
  for (const Scheduler::Thread* waiting : machines_[0].scheduler().cpu(cpu).queue) {
    if (waiting->tag) trackers_[*waiting->tag].refresh(now_);
  }
}

void Model::cpu_changed(MachineModel& machine, CpuId cpu) {
  TaskId task = machine.scheduler().cpu(cpu).task;
  if (&machine == &machines_[0]) {
    refresh_queue(cpu);
    if (!coverage_.switches) return;
    task = as_shown(task);
  } else {
    GuestSlot& slot = guests_[machine.file().index()][raw(cpu)];
    if (task == slot.cpu.task()) return;
    slot.cpu.run(task, now_);
    if (slot.tracker != nullptr && task != TaskId::kIdle) end_waking(*slot.tracker, task);
  }
  for (Observer* observer : observers_) observer->on_task(machine.file().machine(), cpu, now_, task);
}

void Model::waited(const WaitRef& wait) {
  for (Observer* observer : observers_) observer->on_wait(wait);
}

void Model::tagged_moved(Scheduler::Thread& thread, const Scheduler::Stay& left, Scheduler::Trust trust) {
  VcpuTracker& tracker = trackers_[*thread.tag];
  if (thread.state == Scheduler::State::kRunning && tasks_[thread.task].owner.vm == tracker.vcpu.vm)
    tracker.vcpu.task = thread.task;
  tracker.moved(now_, left, trust);
}

// A short interrupt counts with the task that it ran on top of, as it does in the kernel's accounts.
void Model::interrupts_changed(const MachineModel& machine, CpuId id) {
  if (&machine != &machines_[0]) return;
  const Scheduler::Cpu& cpu = machine.scheduler().cpu(id);
  const MachineModel::Interrupts& own = machine.interrupts(id);
  if (cpu.running != nullptr && cpu.running->tag) {
    if (own.depth > 0) trackers_[*cpu.running->tag].interrupted(now_);
    trackers_[*cpu.running->tag].refresh(now_);
  }
  if (own.depth > 0 || !unit().reaches(now_ - own.since, std::chrono::milliseconds(1))) return;
  for (Scheduler::Thread* waiting : cpu.queue) {
    if (waiting->tag && quotas_[raw(id)].empty())
      trackers_[*waiting->tag].blame_interrupt(now_, own.outermost, own.since);
  }
}

void Model::tell(VcpuTracker& tracker, const StateSpan& span) {
  if (!tracker.vcpu.shown) return;
  if (span.state == VcpuState::kIdle) {
    end_waking(tracker, TaskId::kIdle);
    wakings_[raw(tracker.vcpu.id)].from_halt = true;
  }
  for (Observer* observer : observers_) observer->on_span(tracker.vcpu, span);
}

void Model::tell(VcpuTracker& tracker, const VcpuExit& exit) {
  if (!tracker.vcpu.shown) return;
  for (Observer* observer : observers_) observer->on_exit(tracker.vcpu, exit);
}

void Model::tell(VcpuTracker& tracker, Stall& stall) {
  constexpr std::size_t kMostPending = 32;
  if (!tracker.vcpu.shown) return;
  stall.victim = task_held_up(tracker, stall);
  const bool matters = stall.in_state.runnable().count > 0 || stall.in_state.in(VcpuState::kBlocked).count > 0;
  if (stall.victim != TaskId::kIdle || !matters || stall.followed_by == VcpuState::kIdle)
    return deliver(tracker, stall);
  auto& pending = wakings_[raw(tracker.vcpu.id)].stalls;
  if (pending.size() == kMostPending) end_waking(tracker, TaskId::kIdle);
  pending.push_back(stall);
}

// A guest that polls never halts, so there only a task that follows the stall closely counts.
void Model::end_waking(const VcpuTracker& tracker, TaskId woken_for) {
  Waking& waking = wakings_[raw(tracker.vcpu.id)];
  const auto bound = waking.stalls.empty() ? std::nullopt : sync_bound(tracker.vcpu);
  for (Stall& stall : waking.stalls) {
    const HostDuration length = stall.time.length();
    if ((waking.from_halt || now_ - stall.time.last < length) && woken_for != TaskId::kUnknown && bound)
      std::tie(stall.victim, stall.woken_for) = std::pair(woken_for, woken_for != TaskId::kIdle);
    deliver(tracker, stall);
  }
  waking.stalls.clear();
  waking.from_halt = false;
}

// A switch happened before the vCPU left the guest or after it came back. While the bound is under
// half of that absence, its middle tells the two apart.
TaskId Model::task_held_up(const VcpuTracker& tracker, const Stall& stall) const {
  const HostTime left = std::min(tracker.left_guest(), stall.time.first);
  if (tracker.guest_cpu == nullptr || left > tracker.guest_cpu->trace_end) return TaskId::kUnknown;
  const HostDuration half = (stall.time.last - left) / 2;
  const TaskId task = tracker.guest_cpu->task_at(left + half);
  if (task == TaskId::kUnknown) return task;
  const auto bound = tracker.guest_cpu->bound();
  return bound && *bound <= half ? task : TaskId::kBlurred;
}

void Model::deliver(const VcpuTracker& tracker, const Stall& stall) {
  const HostDuration length = stall.time.length();
  if (shortest_wait_ && length >= *shortest_wait_ && tasks_.is_thread(stall.victim)) {
    machines_[tracker.guest_cpu->file->index()].add_wait(
        {.kind = Wait::Kind::kVcpuStalled,
         .task = stall.victim,
         .span = stall.time,
         .cpu = tracker.vcpu.number,
         .other = stall.thefts.empty() ? stall.quota : stall.thefts[0].task,
         .lost = length,
         .stall = std::make_shared<const Stall>(stall),
         .file = tracker.guest_cpu->file});
  }
  for (Observer* observer : observers_) observer->on_stall(tracker.vcpu, stall);
}

}  // namespace tsync
