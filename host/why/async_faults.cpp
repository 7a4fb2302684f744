// host_memory where the guest was told to run something else meanwhile, so that its vCPU only looks idle.

#include <map>

#include "host/why/detector.h"

namespace tsync::why {
namespace {

class AsyncFaults : public Detector {
 public:
  explicit AsyncFaults(Desk& desk)
      : Detector(desk,
                 {.host_events = {Role::kAsyncFault, Role::kAsyncFaultOver, Role::kMsrAccess, Role::kMissed}}) {
  }

  void on_event(const Event& event, const Meaning& meaning) override {
    constexpr std::size_t kMostOpen = 1 << 14;
    constexpr std::int64_t kAcknowledge =
        0x4b564d07;  // MSR_KVM_ASYNC_PF_ACK, once the guest has woken the task
    if (meaning.role == Role::kMissed || open_.size() == kMostOpen) open_.clear();
    if (meaning.role == Role::kMissed) return ready_.clear();
    if (meaning.role == Role::kMsrAccess && meaning.number(event, 0) != kAcknowledge) return;
    const Vcpu* vcpu = model_.vcpu_of(event);
    if (vcpu == nullptr) return;
    const std::pair token(vcpu->id, meaning.number(event, 0));
    if (meaning.role == Role::kAsyncFault) {
      open_[token] = {event.ts, model_.guest_task_on(*vcpu)};
    } else if (meaning.role == Role::kMsrAccess) {
      if (const auto fault = ready_.extract(vcpu->id)) file(*vcpu, fault.mapped(), event.ts);
    } else if (const auto fault = open_.extract(token)) {
      file(*vcpu, fault.mapped(), event.ts);
      ready_[vcpu->id] = {event.ts, fault.mapped().task, desk_.clues.workers_memory_work(fault.mapped().since)};
    }
  }

 private:
  struct Fault {
    HostTime since;
    TaskId task = TaskId::kUnknown;
    std::string_view kind;
  };

  void file(const Vcpu& vcpu, const Fault& fault, HostTime until) {
    const TimeSpan time{fault.since, until};
    desk_.file({.vcpu = vcpu.id,
                .time = time,
                .lost = time.length() - desk_.absent(vcpu, time),
                .victim = fault.task,
                .blame = {Cause::kHostMemory,
                          fault.kind.empty() ? desk_.clues.workers_memory_work(time.first) : fault.kind},
                .only_victims = true});
  }

  std::map<std::pair<VcpuId, std::int64_t>, Fault> open_;
  std::map<VcpuId, Fault> ready_;  // KVM offers the next only after that one is acknowledged
};

}  // namespace

std::unique_ptr<Detector> async_faults(Desk& desk) { return std::make_unique<AsyncFaults>(desk); }

}  // namespace tsync::why
