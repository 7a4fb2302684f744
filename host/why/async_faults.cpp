// host_memory where the guest was told to run something else meanwhile, so that its vCPU only looks idle.

#include <map>

#include "host/why/detector.h"

namespace tsync::why {
namespace {

class AsyncFaults : public Detector {
 public:
  explicit AsyncFaults(Desk& desk)
      : Detector(desk, {.host_events = {Role::kAsyncFault, Role::kAsyncFaultOver, Role::kMissed}}) {}

  void on_event(const Event& event, const Meaning& meaning) override {
    constexpr std::size_t kMostOpen = 1 << 14;
    if (meaning.role == Role::kMissed || open_.size() == kMostOpen) open_.clear();
    const Vcpu* vcpu = model_.vcpu_of(event);
    if (vcpu == nullptr || meaning.role == Role::kMissed) return;
    const std::pair token(vcpu->id, meaning.number(event, 0));
    if (meaning.role == Role::kAsyncFault) return void(open_[token] = {event.ts, model_.guest_task_on(*vcpu)});
    const auto fault = open_.extract(token);
    if (fault.empty()) return;
    const TimeSpan time{fault.mapped().first, event.ts};
    desk_.file({.vcpu = vcpu->id,
                .time = time,
                .lost = time.length() - desk_.absent(*vcpu, time),
                .victim = fault.mapped().second,
                .blame = {Cause::kHostMemory, desk_.clues.workers_memory_work(time.first)},
                .only_victims = true});
  }

 private:
  std::map<std::pair<VcpuId, std::int64_t>, std::pair<HostTime, TaskId>> open_;
};

}  // namespace

std::unique_ptr<Detector> async_faults(Desk& desk) { return std::make_unique<AsyncFaults>(desk); }

}  // namespace tsync::why
