#include "host/analysis/wakeups.h"

namespace tsync {
namespace {

enum WakeLeg : std::size_t { kToVcpuWoken, kToVcpuRunning, kToHandler, kToTaskWoken, kToTaskRunning, kUnsplit };

constexpr auto kWakeLegs = std::to_array<LegKind>({{"vcpu_woken", "due or raised to vCPU woken"},
                                                   {"vcpu_running", "vCPU woken to vCPU running"},
                                                   {"handler", "vCPU running to guest handler"},
                                                   {"task_woken", "guest handler to task woken"},
                                                   {"task_running", "task woken to task running"},
                                                   {"unsplit", "due or raised to handler, host unknown"}});

}  // namespace

Wakeups::Wakeups(const Model& model, const AnalysisOptions& options)
    : model_(model), tasks_(options.tasks), raised_(model), journeys_(kWakeLegs, options.top) {}

void Wakeups::on_event(const Event& event, const Meaning& meaning) {
  if (!event.of_guest()) {
    const Vcpu* target = raised_.take(event, meaning);
    if (target != nullptr && !grown_to(cpus_, target->id).raised) cpus_[raw(target->id)].raised = event.ts;
  } else if (const Vcpu* vcpu = model_.vcpu_of(event); vcpu != nullptr && event.ts.count >= 0) {
    take_guest(event, meaning, *vcpu);
  }
}

void Wakeups::take_guest(const Event& event, const Meaning& meaning, const Vcpu& vcpu) {
  constexpr std::size_t kMostPending = 1 << 16;
  GuestState& guest = grown_to(guests_, event.file().index());
  Cpu& cpu = grown_to(cpus_, vcpu.id);
  switch (meaning.role) {
    case Role::kIrqEntry:
      cpu.handler = event.ts;
      cpu.cause = meaning.text(event, 0).empty() ? std::nullopt : std::exchange(cpu.raised, std::nullopt);
      ++cpu.depth;
      break;
    case Role::kSoftirqEntry:
      ++cpu.depth;
      break;
    case Role::kIrqExit:
    case Role::kSoftirqExit:
      cpu.depth = std::max(cpu.depth - 1, 0);
      break;
    case Role::kTimerStart:
      if (model_.unit().is_nanosecond()) guest.timers.start(meaning.number(event, 0), meaning.number(event, 1));
      break;
    case Role::kTimerEntry:
      if (cpu.depth++ == 0 || !cpu.handler) cpu.handler = event.ts;
      cpu.cause =
          guest.timers.expire(meaning.number(event, 0), meaning.number(event, 1), *cpu.handler, event.ts);
      break;
    case Role::kTimerExit:
      cpu.depth = std::max(cpu.depth - 1, 0);
      cpu.cause.reset();
      break;
    case Role::kWaking:
      if (guest.pending.size() < kMostPending)
        guest.pending[meaning.pid(event, 0)] = begin(event.ts, cpu, vcpu);
      break;
    case Role::kWakeup:
      if (const auto found = guest.pending.find(meaning.pid(event, 0)); found != guest.pending.end())
        found->second.queued = event.ts;
      break;
    case Role::kSwitch:
      guest.pending.erase(meaning.pid(event, 0));  // woken before it had slept
      if (auto woken = guest.pending.extract(meaning.pid(event, 2))) finish(woken.mapped(), event, cpu, vcpu);
      cpu = {cpu.raised};
      break;
    default:
      break;
  }
  if (event.gap_follows || event.is_missed()) {
    guest.pending.clear();
    guest.timers.forget();
    cpu = {};
  }
}

void Wakeups::reach_handler(Journey& journey, const Vcpu& vcpu, HostTime handler) const {
  const auto recovery = history_.recovery(vcpu, {journey.start, handler});
  if (!recovery) return journey.go(kWakeLegs[kUnsplit], handler);
  journey.go(kWakeLegs[kToVcpuWoken], recovery->woken);
  journey.go(kWakeLegs[kToVcpuRunning], recovery->running);
  journey.go(kWakeLegs[kToHandler], handler);
}

Wakeups::Pending Wakeups::begin(HostTime time, const Cpu& cpu, const Vcpu& vcpu) const {
  if (cpu.depth == 0 || !cpu.handler) return {.start = time, .from_task = true, .waker = &vcpu};
  Journey journey{std::min(cpu.cause.value_or(*cpu.handler), time)};
  if (cpu.cause) reach_handler(journey, vcpu, std::min(*cpu.handler, time));
  journey.go(kWakeLegs[kToTaskWoken], time);
  return {.start = journey.start, .legs = std::move(journey.legs), .waker = &vcpu};
}

void Wakeups::finish(Pending& pending, const Event& event, const Cpu& cpu, const Vcpu& vcpu) {
  const TaskId task = model_.task_of(event);
  if (pending.start < model_.span().first) return;
  if (!tasks_.empty() && !task_matches(tasks_, model_.tasks()[task].pid, model_.tasks()[task].name())) return;
  Journey journey{pending.start, std::move(pending.legs), model_.sync_bound(vcpu)};
  if (pending.from_task && pending.waker != &vcpu) {  // the waking is what raises the interrupt
    reach_handler(journey, vcpu, cpu.handler && *cpu.handler >= journey.start ? *cpu.handler : event.ts);
    journey.go(kWakeLegs[kToTaskWoken], pending.queued);
  }
  journey.go(kWakeLegs[kToTaskRunning], event.ts);
  if (journeys_.is_among_worst(journey)) {
    const Journey::Leg& leg = journey.longest_leg();
    const Vcpu& delayed = pending.from_task || leg.kind == &kWakeLegs[kToTaskRunning] ? vcpu : *pending.waker;
    journey.vcpu = VcpuRef::to(vcpu);
    journey.task = {TaskRef::to(model_, task)};
    journey.host = history_.activity(model_, delayed, leg.time);
  }
  journeys_.add(*vcpu.vm, journey);
}

}  // namespace tsync
