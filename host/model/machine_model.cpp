#include "host/model/machine_model.h"

namespace tsync {
namespace {

std::string softirq_name(std::int64_t vector) {
  constexpr std::array kNames = {"HI",       "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
                                 "IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU"};
  const auto index = static_cast<std::size_t>(vector);
  return fmt::format("the {} softirq", index < kNames.size() ? kNames[index] : std::to_string(vector));
}

}  // namespace

MachineModel::MachineModel(const MachineFile& file, Tasks& tasks, Listener& listener,
                           std::optional<HostDuration> shortest_wait)
    : file_(file),
      tasks_(tasks),
      listener_(listener),
      shortest_wait_(shortest_wait),
      coverage_(file),
      scheduler_(file.header().cpu_count, *this, shortest_wait.has_value(),
                 coverage_.all_cpus && coverage_.switches),
      interrupts_(file.header().cpu_count) {}

void MachineModel::take(HostTime now, const Event& event, const Meaning& meaning) {
  now_ = now;
  const CpuId cpu = event.cpu();
  // What follows a switch may still carry the old task's pid, so a pid counts only for want of better.
  if (scheduler_.cpu(cpu).pid == Pid::kUnknown && coverage_.switches && meaning.role != Role::kMissed &&
      meaning.role != Role::kStack)
    scheduler_.on_running(now, cpu, std::max(event.pid(), Pid::kUnknown), tasks_.current(file_, event.pid()));
  switch (meaning.role) {
    case Role::kMissed:
      return scheduler_.end_gap(now, cpu);
    case Role::kSwitch:
      return take_switch(event, meaning);
    case Role::kWaking:
      if (shortest_wait_) take_waking(event, meaning);
      if (coverage_.wakings) scheduler_.on_wakeup(now, meaning.pid(event, 0), meaning.cpu(event, 1));
      return;
    case Role::kBirth:
      tasks_.first_woken(file_, meaning.pid(event, 0), now);
      [[fallthrough]];
    case Role::kWakeup:
      return scheduler_.on_wakeup(now, meaning.pid(event, 0), meaning.cpu(event, 1));
    case Role::kMigrate:
      return scheduler_.on_migration(now, meaning.pid(event, 0), meaning.cpu(event, 2), meaning.cpu(event, 1));
    case Role::kNewTask:
    case Role::kRename:
    case Role::kAttach:
      return take_task_news(event, meaning);
    case Role::kIrqEntry:
    case Role::kSoftirqEntry:
      if (interrupts_[raw(cpu)].depth++ == 0) enter_interrupt(event, meaning);
      return;
    case Role::kIrqExit:
    case Role::kSoftirqExit:
      if (Interrupts& own = interrupts_[raw(cpu)]; own.depth > 0 && --own.depth == 0) {
        own.left = now;
        listener_.interrupts_changed(*this, cpu);
      }
      return;
    default:
      return;
  }
}

void MachineModel::enter_interrupt(const Event& event, const Meaning& meaning) {
  const bool is_soft = meaning.role == Role::kSoftirqEntry;
  const std::int64_t number = meaning.number(event, is_soft ? 0 : 1);
  const std::uint64_t key = (std::uint64_t{event.format->index} << 32 | static_cast<std::uint32_t>(number))
                            << 16;
  Interrupts& own = interrupts_[raw(event.cpu())];
  own.since = now_;
  own.outermost = tasks_.cause(Task::Kind::kInterrupt, file_.machine(), key, [&] {
    if (is_soft) return softirq_name(number);
    const std::string& name = event.format->name;
    const std::string_view device = meaning.text(event, 0).substr(0, 32);
    return device.empty() ? fmt::format("the {} interrupt", name.substr(0, name.rfind('_')))
                          : fmt::format("interrupt {} ({})", number, device);
  });
  listener_.interrupts_changed(*this, event.cpu());
}

void MachineModel::take_switch(const Event& event, const Meaning& meaning) {
  const Scheduler::Cpu& cpu = scheduler_.cpu(event.cpu());
  const Pid previous = meaning.pid(event, 0);
  const std::int64_t state = meaning.number(event, 1);
  const Pid next = std::max(meaning.pid(event, 2), Pid::kUnknown);
  if (previous > Pid::kIdle)
    tasks_.rename(cpu.pid == previous ? cpu.task : tasks_.current(file_, previous), meaning.text(event, 4));
  if (Scheduler::is_death(state)) tasks_.died(file_, previous);
  const TaskId task = tasks_.switched_in(file_, next, meaning.text(event, 3));
  if (!coverage_.switches) return;
  auto priorities =
      std::pair(static_cast<int>(meaning.number(event, 5)), static_cast<int>(meaning.number(event, 6)));
  if (priorities == std::pair(0, 0))
    priorities = {kOrdinaryPriority, kOrdinaryPriority};  // a format that has none
  leave_interrupts(event.cpu());
  scheduler_.on_switch(now_, event.cpu(), {previous, state, priorities.first, next, task, priorities.second});
}

void MachineModel::take_task_news(const Event& event, const Meaning& meaning) {
  constexpr std::int64_t kCloneThread = 0x10000;
  const Pid named = meaning.pid(event, 0);
  if (meaning.role == Role::kNewTask)
    return tasks_.born(file_, named, meaning.text(event, 1), tasks_.current(file_, event.pid()),
                       (meaning.number(event, 2) & kCloneThread) != 0, now_);
  const TaskId task = tasks_.current(file_, named == Pid::kIdle ? event.pid() : named);
  meaning.role == Role::kRename ? tasks_.rename(task, meaning.text(event, 1))
                                : tasks_.attach(task, meaning.text(event, 1));
}

void MachineModel::recall(const Event& event, const Meaning& meaning) {
  now_ = event.ts;
  if (meaning.role >= Role::kNewTask && meaning.role <= Role::kAttach) take_task_news(event, meaning);
}

// A waker is known only now, when its own wait is long over, so blame is carried forwards.
void MachineModel::take_waking(const Event& event, const Meaning& meaning) {
  Scheduler::Thread* sleeper = scheduler_.find(meaning.pid(event, 0));
  if (sleeper == nullptr || !sleeper->asleep() || now_ - sleeper->since < *shortest_wait_) return;
  if (scheduler_.gaps().on_cpu_since(sleeper->cpu, sleeper->since)) return;
  Wait wait{.kind = sleeper->state == Scheduler::State::kAsleep ? Wait::Kind::kAsleep : Wait::Kind::kBlocked,
            .task = sleeper->task,
            .span = {sleeper->since, now_},
            .cpu = sleeper->cpu,
            .lost = now_ - sleeper->since,
            .file = &file_};
  const Interrupts& own = interrupts(event.cpu());
  if (own.depth > 0) {
    wait.other = own.outermost;
  } else if (event.in_interrupt() || event.pid() <= Pid::kIdle) {
    wait.other = tasks_.cause(Task::Kind::kInterrupt, file_.machine(), 0, [] { return "an interrupt"; });
  } else {
    wait.other = tasks_.current(file_, event.pid());
    if (const Scheduler::Thread* waker = scheduler_.find(event.pid()))
      wait.cause = waker->waits.overlapping(wait.span);
  }
  listener_.waited(sleeper->waits.add(std::move(wait)));
}

void MachineModel::add_wait(Wait wait) {
  Scheduler::Thread* thread = scheduler_.find(tasks_[wait.task].pid);
  if (thread != nullptr && thread->task == wait.task) thread->waits.add(std::move(wait));
}

void MachineModel::finish(HostTime now) {
  for (std::uint32_t number = 0; shortest_wait_ && number < interrupts_.size(); ++number) {
    const Scheduler::Cpu& cpu = scheduler_.cpu(CpuId{number});
    for (Scheduler::Thread* waiting : cpu.queue) {
      const TimeSpan span{waiting->queued_since, now};
      if (span.length() < *shortest_wait_ || scheduler_.gaps().anywhere_since(span.first)) continue;
      waiting->waits.note_holder(cpu.task, now - std::max(cpu.since, waiting->since));
      listener_.waited(std::make_shared<const Wait>(Wait{.kind = Wait::Kind::kRunnable,
                                                         .task = tasks_.current(file_, waiting->pid),
                                                         .span = span,
                                                         .cpu = waiting->cpu,
                                                         .other = waiting->waits.take_main_holder(),
                                                         .lost = span.length(),
                                                         .file = &file_}));
    }
  }
}

void MachineModel::begin_gap(HostTime now, CpuId cpu) {
  now_ = now;
  leave_interrupts(cpu);
  scheduler_.begin_gap(now, cpu);
}

void MachineModel::see_running(HostTime now, CpuId cpu, Pid pid) {
  now_ = now;
  scheduler_.on_running(now, cpu, pid, tasks_.current(file_, pid));
}

void MachineModel::moved(Scheduler::Thread& thread, const Scheduler::Stay& left, Scheduler::Trust trust) {
  if (shortest_wait_ && left.queued() && !thread.queued()) {
    const TaskId holder = thread.waits.take_main_holder();
    const TimeSpan span{thread.queued_since, now_};
    if (thread.state == Scheduler::State::kRunning && trust != Scheduler::Trust::kUnsure &&
        span.length() >= *shortest_wait_) {
      Wait wait{Wait::Kind::kRunnable, thread.task, span, left.cpu, holder, span.length()};
      wait.file = &file_;
      listener_.waited(std::make_shared<const Wait>(wait));
      thread.waits.add(std::move(wait));
    }
  }
  // Its waker was not seen.
  if (shortest_wait_ && left.asleep() && thread.state == Scheduler::State::kRunning &&
      now_ - left.since >= *shortest_wait_ && !scheduler_.gaps().anywhere_since(left.since) &&
      !(thread.waits.latest() && thread.waits.latest()->span.first == left.since)) {
    thread.waits.add(
        {.kind = left.state == Scheduler::State::kAsleep ? Wait::Kind::kAsleep : Wait::Kind::kBlocked,
         .task = thread.task,
         .span = {left.since, now_},
         .cpu = left.cpu,
         .lost = now_ - left.since,
         .file = &file_});
  }
  if (thread.tag) listener_.tagged_moved(thread, left, trust);
}

void MachineModel::cpu_changed(CpuId cpu, TaskId before, HostTime since) {
  if (shortest_wait_) {
    for (Scheduler::Thread* waiting : scheduler_.cpu(cpu).queue)
      waiting->waits.note_holder(before, now_ - std::max(since, waiting->since));
  }
  listener_.cpu_changed(*this, cpu);
}

}  // namespace tsync
