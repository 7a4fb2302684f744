#include "host/model/scheduler.h"

namespace tsync {

Scheduler::Scheduler(std::size_t cpus, Listener& listener, bool all_threads, bool sees_all_cpus)
    : listener_(listener), all_threads_(all_threads), sees_all_cpus_(sees_all_cpus), cpus_(cpus), gaps_(cpus) {}

Scheduler::Thread& Scheduler::tag(Pid pid, std::uint32_t tag) {
  Thread& thread = threads_[pid];
  thread.pid = pid;
  if (!std::exchange(thread.tag, tag)) tagged_.push_back(&thread);
  return thread;
}

Scheduler::Thread* Scheduler::meet(Pid pid) {
  constexpr std::size_t kMostThreads = 1 << 18;
  Thread* thread = threads_.find(pid);
  if (thread != nullptr || !all_threads_ || pid <= Pid::kIdle || threads_.size() >= kMostThreads) return thread;
  thread = &threads_[pid];
  thread->pid = pid;
  return thread;
}

void Scheduler::move(HostTime now, Thread& thread, State state, CpuId cpu, Trust trust) {
  constexpr std::size_t kLongestQueue = 256;  // each switch visits it
  const Stay left = thread;
  if (left.state == State::kRunning) cpus_[raw(left.cpu)].running = nullptr;
  if (left.queued()) std::erase(cpus_[raw(left.cpu)].queue, &thread);
  static_cast<Stay&>(thread) = {state, cpu, now};
  Cpu& place = cpus_[raw(cpu)];
  if (thread.queued() && (gaps_.open_on(cpu) || (!thread.tag && place.queue.size() >= kLongestQueue)))
    thread.state = State::kUnknown;
  if (thread.state == State::kRunning) place.running = &thread;
  if (thread.queued()) place.queue.push_back(&thread);
  if (thread.queued() && !left.queued()) thread.queued_since = now;
  listener_.moved(thread, left, trust);
}

void Scheduler::on_switch(HostTime now, CpuId cpu, const Switch& change) {
  // The bit that marks preemption has moved between kernels, but has always been above these.
  constexpr std::int64_t kSleepBits = 0xff;
  constexpr std::int64_t kUninterruptible = 2;
  if (Thread* thread = cpus_[raw(cpu)].running; thread != nullptr && thread->pid == change.previous) {
    const std::int64_t state = change.previous_state & kSleepBits;
    thread->priority = change.previous_priority;
    move(now, *thread,
         !sees_all_cpus_ || is_death(state) ? State::kUnknown
         : state == 0                       ? State::kPreempted
         : (state & kUninterruptible) != 0  ? State::kAsleepDeeply
                                            : State::kAsleep,
         cpu);
    if (is_death(state) && !thread->tag) threads_.erase(change.previous);
  }
  on_running(now, cpu, change.next, change.next_task, change.next_priority);
}

void Scheduler::on_running(HostTime now, CpuId id, Pid pid, TaskId task, int priority) {
  Cpu& cpu = cpus_[raw(id)];
  if (cpu.running != nullptr) move(now, *cpu.running, State::kUnknown, id);
  const TaskId before = std::exchange(cpu.task, task);
  const HostTime since = std::exchange(cpu.since, now);
  cpu.pid = pid;
  cpu.priority = priority;
  if (Thread* thread = meet(pid)) {
    // With no wake-up seen, there is no telling how much of its sleep was a wait. And one that turns up on
    // another CPU may have run where events were lost.
    Trust trust = thread->queued() ? Trust::kSure : Trust::kUnsure;
    if (thread->queued() && thread->cpu != id)
      trust = gaps_.anywhere_since(thread->since) ? Trust::kUnsure : Trust::kCpuUnsure;
    if (all_threads_ && trust == Trust::kSure)
      thread->waits.note_holder(before, now - std::max(since, thread->since));
    thread->task = task;
    move(now, *thread, State::kRunning, id, trust);
  }
  listener_.cpu_changed(id, before, since);
}

void Scheduler::on_wakeup(HostTime now, Pid pid, CpuId target) {
  Thread* thread = sees_all_cpus_ && raw(target) < cpus_.size() ? meet(pid) : nullptr;
  if (thread == nullptr || thread->state == State::kRunning) return;
  // A thread that is queued already is woken only if it has run and slept unseen.
  const bool hidden =
      thread->queued() ? gaps_.anywhere_since(thread->since) : gaps_.on_cpu_since(target, thread->since);
  move(now, *thread, thread->queued() && !hidden ? thread->state : State::kWoken, target,
       hidden ? Trust::kUnsure : Trust::kSure);
}

void Scheduler::on_migration(HostTime now, Pid pid, CpuId from, CpuId to) {
  Thread* thread = threads_.find(pid);
  if (thread == nullptr || !thread->queued() || raw(to) >= cpus_.size()) return;
  const bool hidden = from != thread->cpu && gaps_.anywhere_since(thread->since);
  const Cpu& left = cpu(thread->cpu);
  if (all_threads_) thread->waits.note_holder(left.task, now - std::max(left.since, thread->since));
  move(now, *thread, thread->state, to, hidden ? Trust::kUnsure : Trust::kSure);
}

void Scheduler::begin_gap(HostTime now, CpuId id) {
  gaps_.begin(id);
  for (auto& queue = cpus_[raw(id)].queue; !queue.empty();) move(now, *queue.back(), State::kUnknown, id);
  for (Thread* thread : tagged_) {
    if (thread->asleep() && thread->cpu == id) move(now, *thread, State::kUnknown, id);
  }
  on_running(now, id, Pid::kUnknown, TaskId::kUnknown);
}

}  // namespace tsync
