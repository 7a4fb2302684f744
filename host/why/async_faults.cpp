// host_memory where the guest was told to run something else meanwhile, so that its vCPU only looks idle.

#include <map>

#include "common/base/grow.h"
#include "host/why/detector.h"

namespace tsync::why {
namespace {

// A task waits until its page is ready, then until the guest has woken it, and then until it is back where it
// was.
class AsyncFaults : public Detector {
 public:
  explicit AsyncFaults(Desk& desk)
      : Detector(desk,
                 {.host_events = {Role::kAsyncFault, Role::kAsyncFaultOver, Role::kMsrAccess, Role::kMissed},
                  .exits = has_role(desk.model.host().file(), Role::kAsyncFault)}) {}

  void on_event(const Event& event, const Meaning& meaning) override {
    constexpr std::size_t kMostOpen = 1 << 14;
    constexpr std::int64_t kAcknowledge = 0x4b564d07;  // MSR_KVM_ASYNC_PF_ACK
    if (meaning.role == Role::kMissed || open_.size() == kMostOpen) open_.clear();
    if (meaning.role == Role::kMissed) return vcpus_.clear();
    if (meaning.role == Role::kMsrAccess && meaning.number(event, 0) != kAcknowledge) return;
    const Vcpu* vcpu = model_.vcpu_of(event);
    if (vcpu == nullptr) return;
    OfVcpu& own = grown_to(vcpus_, vcpu->id);
    const std::pair token(vcpu->id, meaning.number(event, 0));
    if (meaning.role == Role::kAsyncFault) {
      open_[token] = {event.ts, model_.guest_task_on(*vcpu), own.in_other_exits};
    } else if (meaning.role == Role::kMsrAccess) {
      if (const auto fault = std::exchange(own.ready, {})) own.woken = file(*vcpu, *fault, event.ts);
    } else if (auto fault = open_.extract(token)) {
      fault.mapped().kind = desk_.clues.workers_memory_work(fault.mapped().since);
      own.ready = file(*vcpu, fault.mapped(), event.ts);
    }
  }

  // That it is back shows only if it soon faults again at the same instruction.
  void on_exit(const Vcpu& vcpu, const VcpuExit& exit) override {
    OfVcpu& own = grown_to(vcpus_, vcpu.id);
    if (model_.reasons().kind(exit.reason) != ExitKind::kPageFault) {
      if (exit.handling && *exit.handling < long_exit_) own.in_other_exits += *exit.handling;
      return;
    }
    const auto fault = std::exchange(own.woken, {});
    if (std::exchange(own.faulted_at, exit.address) == exit.address && fault &&
        fault->task == exit.guest_task && exit.time.first - fault->since < long_exit_)
      file(vcpu, *fault, exit.time.first);
  }

 private:
  struct Fault {
    HostTime since;
    TaskId task = TaskId::kUnknown;
    HostDuration in_other_exits;  // by then
    std::string_view kind;
  };
  struct OfVcpu {
    std::optional<Fault> ready;  // KVM offers the next only after that one is acknowledged
    std::optional<Fault> woken;
    HostDuration in_other_exits;  // short ones, of which no other detector tells
    std::uint64_t faulted_at = 0;
  };

  // Returns the fault as it goes on from there.
  Fault file(const Vcpu& vcpu, const Fault& fault, HostTime until) {
    const TimeSpan time{fault.since, until};
    const HostDuration in_other_exits = vcpus_[raw(vcpu.id)].in_other_exits;
    const HostDuration told = desk_.absent(vcpu, time) - (in_other_exits - fault.in_other_exits);
    desk_.file({.vcpu = vcpu.id,
                .time = time,
                .lost = time.length() - std::max(told, HostDuration{}),
                .victim = fault.task,
                .blame = {Cause::kHostMemory, fault.kind},
                .only_victims = true});
    return {until, fault.task, in_other_exits, fault.kind};
  }

  const HostDuration long_exit_ = desk_.long_exit();
  std::map<std::pair<VcpuId, std::int64_t>, Fault> open_;
  std::vector<OfVcpu> vcpus_;
};

}  // namespace

std::unique_ptr<Detector> async_faults(Desk& desk) { return std::make_unique<AsyncFaults>(desk); }

}  // namespace tsync::why
