// guest_irqs_off: a guest's timer was overdue, and its vCPU ran on without taking the interrupt.

#include <map>

#include "common/base/grow.h"
#include "host/why/detector.h"

namespace tsync::why {
namespace {

class GuestIrqsOff : public Detector {
 public:
  explicit GuestIrqsOff(Desk& desk) : Detector(desk, {.guest_events = {Role::kTimerEntry}, .exits = true}) {}

  void on_exit(const Vcpu& vcpu, const VcpuExit& exit) override {
    if (model_.reasons().kind(exit.reason) != ExitKind::kInterrupt) return;
    Samples& own = grown_to(samples_, vcpu.id);
    own.ring[own.count++ % own.ring.size()] = {exit.time.last, exit.address};
  }

  void on_event(const Event& event, const Meaning&) override {
    constexpr int kInHardInterrupt = 0x08;  // a soft timer may just have waited for its softirq
    const Vcpu* vcpu = model_.vcpu_of(event);
    const auto due = vcpu != nullptr && (event.data[2] & kInHardInterrupt) != 0 ? desk_.clues.timer_due(*vcpu)
                                                                                : std::nullopt;
    if (!due || event.ts - *due < desk_.long_exit()) return;

    // KVM offers what is due at each entry. With none, the host's own timer may be what came late.
    const Samples& own = grown_to(samples_, vcpu->id);
    std::map<std::string_view, std::size_t> functions;
    TimeSpan time{event.ts, event.ts};
    std::size_t back = 0;
    for (; back < std::min(own.count, own.ring.size()); ++back) {
      const Sample& sample = own.ring[(own.count - 1 - back) % own.ring.size()];
      if (sample.entered < *due) break;
      time.first = sample.entered;
      ++functions[model_.function_at(*vcpu, sample.address)];
    }
    if (back == own.ring.size()) time.first = *due;
    const HostDuration lost = time.length() - desk_.absent(*vcpu, time) - desk_.idle(*vcpu, time);
    if (back < 2 || lost < std::max(desk_.long_exit(), time.length() / 4) || !desk_.sync_resolves(*vcpu, lost))
      return;
    const TaskId task = model_.task_of(event);
    const auto commonest = std::max_element(functions.begin(), functions.end(),
                                            [](auto& a, auto& b) { return a.second < b.second; });
    desk_.file({vcpu->id,
                time,
                lost,
                TaskId::kUnknown,
                {.cause = Cause::kGuestIrqsOff,
                 .culprit = model_.tasks().is_thread(task) ? task : TaskId::kUnknown,
                 .group = desk_.group_of(task),
                 .code = commonest->first}});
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

  std::vector<Samples> samples_;  // by vCPU
};

}  // namespace

std::unique_ptr<Detector> guest_irqs_off(Desk& desk) { return std::make_unique<GuestIrqsOff>(desk); }

}  // namespace tsync::why
