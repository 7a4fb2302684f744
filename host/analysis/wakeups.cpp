#include "common/base/grow.h"
#include "common/base/text.h"
#include "host/analysis/journeys.h"
#include "host/analysis/kinds.h"
#include "host/analysis/raised_irqs.h"
#include "host/analysis/span_history.h"
#include "host/analysis/timer_dues.h"
#include "host/analysis/wording.h"

namespace tsync {
namespace {

enum WakeLeg : std::size_t { kToVcpuWoken, kToVcpuRunning, kToHandler, kToTaskWoken, kToTaskRunning, kUnsplit };

std::vector<LegKind> wake_legs() {
  return {
      {"vcpu_woken", "due or raised to vCPU woken"},  {"vcpu_running", "vCPU woken to vCPU running"},
      {"handler", "vCPU running to guest handler"},   {"task_woken", "guest handler to task woken"},
      {"task_running", "task woken to task running"}, {"unsplit", "due or raised to handler, host unknown"}};
}

class Wakeups : public Analysis {
 public:
  Wakeups(const VcpuModel& model, const AnalysisOptions& options)
      : model_(model), tasks_(options.tasks), raised_(model), journeys_(model, wake_legs(), options.top) {}

  void on_span(const Vcpu& vcpu, const StateSpan& span) override { history_.add(vcpu, span); }

  void on_event(const Event& event, const Meaning& meaning) override {
    if (event.machine().is_host) {
      const Vcpu* target = raised_.take(event, meaning);
      if (target != nullptr && !grown_to(cpus_, target->index).raised) cpus_[target->index].raised = event.ts;
    } else if (const Vcpu* vcpu = model_.vcpu_of(event.machine(), event.cpu());
               vcpu != nullptr && event.ts >= 0) {
      take_guest(event, meaning, *vcpu);
    }
  }

  Findings findings() const override {
    Findings findings = journeys_.findings("Wake-ups");
    if (findings.tables[0].rows.empty())
      findings.headline =
          tasks_.empty() ? "No task woke" : "No task called " + printable(join(tasks_, " or ")) + " woke";
    return findings;
  }
  void fill(nlohmann::ordered_json& json) const override { journeys_.fill(json); }

 private:
  struct Cpu {
    std::optional<std::int64_t> raised;   // the earliest device interrupt that it has not yet handled
    std::optional<std::int64_t> handler;  // the latest interrupt's entry, until the next switch
    std::optional<std::int64_t> cause;    // when that was raised, or the timer that now runs was due
    int depth = 0;
  };

  struct Pending {
    Journey journey;  // as far as the waking
    bool from_task = false;
    const Vcpu* waker = nullptr;
    std::int64_t queued = 0;
  };

  struct Guest {
    TimerDues timers;
    std::unordered_map<std::int32_t, Pending> pending;
  };

  void take_guest(const Event& event, const Meaning& meaning, const Vcpu& vcpu) {
    constexpr std::size_t kMostPending = 1 << 16;
    Guest& guest = grown_to(guests_, event.machine().index);
    Cpu& cpu = grown_to(cpus_, vcpu.index);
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
        guest.timers.start(meaning.number(event, 0), meaning.number(event, 1));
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
          guest.pending[meaning.id(event, 0)] = begin(event.ts, cpu, vcpu);
        break;
      case Role::kWakeup:
        if (const auto found = guest.pending.find(meaning.id(event, 0)); found != guest.pending.end())
          found->second.queued = event.ts;
        break;
      case Role::kSwitch:
        guest.pending.erase(meaning.id(event, 0));  // woken before it had slept
        if (auto woken = guest.pending.extract(meaning.id(event, 2)))
          finish(woken.mapped(), woken.key(), event, cpu, vcpu);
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

  void reach_handler(Journey& journey, const Vcpu& vcpu, std::int64_t handler) const {
    const auto recovery = history_.recovery(vcpu, {journey.start, handler});
    if (!recovery) return journey.go(kUnsplit, handler);
    journey.go(kToVcpuWoken, recovery->woken);
    journey.go(kToVcpuRunning, recovery->running);
    journey.go(kToHandler, handler);
  }

  Pending begin(std::int64_t time, const Cpu& cpu, const Vcpu& vcpu) const {
    Pending pending{.journey = {.start = time}, .from_task = cpu.depth == 0 || !cpu.handler, .waker = &vcpu};
    if (pending.from_task) return pending;
    pending.journey.start = std::min(cpu.cause.value_or(*cpu.handler), time);
    if (cpu.cause) reach_handler(pending.journey, vcpu, std::min(*cpu.handler, time));
    pending.journey.go(kToTaskWoken, time);
    return pending;
  }

  void finish(Pending& pending, std::int32_t task, const Event& event, const Cpu& cpu, const Vcpu& vcpu) {
    Journey& journey = pending.journey;
    if (journey.start < model_.span().first) return;
    if (!tasks_.empty() && !task_matches(tasks_, task, model_.names().comm(event.machine(), task))) return;
    if (pending.from_task && pending.waker != &vcpu) {  // the waking is what raises the interrupt
      reach_handler(journey, vcpu, cpu.handler && *cpu.handler >= journey.start ? *cpu.handler : event.ts);
      journey.go(kToTaskWoken, pending.queued);
    }
    journey.go(kToTaskRunning, event.ts);
    journey.vcpu = &vcpu;
    journey.task = task;
    journey.bound = model_.sync_bound(vcpu);
    if (journeys_.is_among_worst(journey)) {
      const Journey::Leg& leg = journey.longest_leg();
      const Vcpu& delayed = pending.from_task || leg.kind == kToTaskRunning ? vcpu : *pending.waker;
      journey.what = "waking " + guest_task_label(model_, vcpu, task);
      journey.host_did = history_.describe(model_, delayed, leg.span);
      journey.theft = history_.main_theft(delayed, leg.span);
    }
    journeys_.add(journey);
  }

  const VcpuModel& model_;
  std::vector<std::string> tasks_;
  RaisedIrqs raised_;
  SpanHistory history_;
  Journeys journeys_;
  std::vector<Cpu> cpus_;      // by vCPU
  std::vector<Guest> guests_;  // by machine
};

}  // namespace

std::unique_ptr<Analysis> make_wakeups(const VcpuModel& model, const AnalysisOptions& options) {
  return std::make_unique<Wakeups>(model, options);
}

}  // namespace tsync
