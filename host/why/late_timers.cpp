// A guest's timer that was overdue although its vCPU was not held up. Either that ran on without taking the
// interrupt, which is guest_irqs_off, or it was halted and the host woke it late.

#include <map>

#include "common/base/grow.h"
#include "host/why/detector.h"

namespace tsync::why {
namespace {

class LateTimers : public Detector {
 public:
  explicit LateTimers(Desk& desk)
      : Detector(desk, {.host_events = {Role::kIrqExit, Role::kSoftirqExit},
                        .guest_events = {Role::kTimerEntry},
                        .exits = true}) {}

  void on_exit(const Vcpu& vcpu, const VcpuExit& exit) override {
    const ExitKind kind = model_.reasons().kind(exit.reason);
    if (kind != ExitKind::kInterrupt) return;
    Samples& own = grown_to(samples_, vcpu.id);
    own.ring[own.count++ % own.ring.size()] = {exit.time.last, exit.address};
  }

  void on_event(const Event& event, const Meaning&) override {
    constexpr int kInHardInterrupt = 0x08;  // a soft timer may just have waited for its softirq
    if (!event.of_guest()) return note_interrupt(event);
    const Vcpu* vcpu = model_.vcpu_of(event);
    const auto due = vcpu != nullptr && (event.data[2] & kInHardInterrupt) != 0 ? desk_.clues.timer_due(*vcpu)
                                                                                : std::nullopt;
    if (!due || event.ts - *due < desk_.long_exit()) return;
    const TimeSpan late{*due, event.ts};
    const HostDuration idle = desk_.idle(*vcpu, late);
    if (idle < late.length() / 2) return ran_on(*vcpu, late, model_.task_of(event));
    if (model_.task_of(event) == TaskId::kIdle && desk_.sync_resolves(*vcpu, idle)) slept_on(*vcpu, late, idle);
  }

 private:
  struct Sample {
    HostTime entered;
    std::uint64_t address = 0;
  };
  struct Samples {
    std::array<Sample, 128> ring;
    std::size_t count = 0;
  };
  struct Interrupt {
    TimeSpan time;
    TaskId which = TaskId::kUnknown;
  };

  void note_interrupt(const Event& event) {
    const MachineModel::Interrupts& own = model_.machine_of(event.file()).interrupts(event.cpu());
    if (own.depth == 0 && own.left == event.ts && event.ts - own.since >= desk_.long_exit())
      grown_to(long_interrupts_, event.cpu()) = {{own.since, event.ts}, own.outermost};
  }

  // KVM's timer for a vCPU is on the CPU where that last ran.
  void slept_on(const Vcpu& vcpu, TimeSpan late, HostDuration idle) {
    const CpuId cpu = desk_.halted_on(vcpu);
    const Interrupt& interrupt = grown_to(long_interrupts_, cpu);
    const TaskId which = model_.as_shown(interrupt.which);
    const bool explains = (interrupt.time & late).length() > idle / 2;
    desk_.file(
        {.vcpu = vcpu.id,
         .time = late,
         .lost = idle,
         .blame =
             explains
                 ? Blame{.cause = Cause::kHostIrq, .culprit = which, .group = desk_.group_of(which), .cpu = cpu}
                 : Blame{.kind = "late_timer"},
         .may_repeat = true});
  }

  // KVM offers what is due at each entry. Before the first, the host's own timer may be what was late.
  void ran_on(const Vcpu& vcpu, TimeSpan late, TaskId task) {
    const Samples& own = grown_to(samples_, vcpu.id);
    std::map<std::string_view, std::size_t> functions;
    TimeSpan time{late.last, late.last};
    std::size_t back = 0;
    for (; back < std::min(own.count, own.ring.size()); ++back) {
      const Sample& sample = own.ring[(own.count - 1 - back) % own.ring.size()];
      if (sample.entered < late.first) break;
      time.first = sample.entered;
      ++functions[model_.function_at(vcpu, sample.address)];
    }
    if (back == own.ring.size()) time = late;
    const HostDuration lost = time.length() - desk_.absent(vcpu, time) - desk_.idle(vcpu, time);
    if (back < 2 || lost < std::max(desk_.long_exit(), time.length() / 4) || !desk_.sync_resolves(vcpu, lost))
      return;
    const std::string_view code = std::max_element(functions.begin(), functions.end(), [](auto& a, auto& b) {
                                    return a.second < b.second;
                                  })->first;
    Blame blame{.cause = Cause::kGuestIrqsOff,
                .culprit = model_.tasks().is_thread(task) ? task : TaskId::kUnknown,
                .group = desk_.group_of(task),
                .code = code};
    if (code.ends_with("spin_lock_slowpath")) blame = {.kind = "spinlock"};
    desk_.file({.vcpu = vcpu.id, .time = time, .lost = lost, .blame = blame, .may_repeat = true});
  }

  std::vector<Samples> samples_;            // by vCPU
  std::vector<Interrupt> long_interrupts_;  // the latest, by host CPU
};

}  // namespace

std::unique_ptr<Detector> late_timers(Desk& desk) { return std::make_unique<LateTimers>(desk); }

}  // namespace tsync::why
