// A vCPU that was ready to run: host_cpu, cpu_quota and rt_throttle, and host_irq where that kept it off its
// CPU.

#include "common/base/grow.h"
#include "common/base/linux_version.h"
#include "common/base/text.h"
#include "host/analysis/crowding.h"
#include "host/why/detector.h"

namespace tsync::why {
namespace {

// From Linux 6.12 a deadline server, not a limit, gives ordinary tasks their turn.
std::string_view real_time_limit(const MachineFile& host) {
  const auto version = linux_version_in(host.header().uname);
  return !version ? "" : version >= LinuxVersion{6, 12} ? "deadline_server" : "rt_runtime";
}

class StolenCpu : public Detector {
 public:
  explicit StolenCpu(Desk& desk)
      : Detector(desk, {.spans = {VcpuState::kGuest, VcpuState::kPreempted, VcpuState::kWaiting},
                        .stalls = true,
                        .host_tasks = true}) {}

  void on_task(const Machine&, CpuId cpu, HostTime time, TaskId task) override {
    crowding_.on_host_task(cpu, time, task);
  }

  void on_span(const Vcpu& vcpu, const StateSpan& span) override {
    crowding_.on_span(vcpu, span, [&](TaskId task, HostDuration length) {
      Crowder& own = grown_to(crowders_, vcpu.id);
      if (length > span.time.length() / 2) own = {task, span.time.last};
    });
  }

  void on_stall(const Vcpu& vcpu, const Stall& stall) override {
    HostDuration unblamed = stall.in_state.runnable() - stall.throttled;
    if (stall.in_state.runnable().count == 0 || stall.harmless()) return;
    const auto file = [&](HostDuration lost, Blame blame) {
      desk_.file({vcpu.id, stall.time, lost, stall.victim, std::move(blame)});
    };
    const CpuQuota* quota = sees_quotas_ ? nullptr : desk_.unseen_quota(vcpu);
    if (stall.throttled.count > 0) file(stall.throttled, throttling(stall, quota));
    const bool is_crowd = stall.thefts.size() > 2 && stall.thefts[0].length < unblamed / 2;
    for (const Theft& theft : stall.thefts) {
      unblamed -= theft.length;
      Blame blame{.cause = Cause::kHostCpu, .culprit = theft.task, .cpu = theft.host_cpu};
      if (model_.tasks()[theft.task].kind == Task::Kind::kInterrupt) blame.cause = Cause::kHostIrq;
      if (const Crowder& crowder = grown_to(crowders_, vcpu.id);
          crowding_.belongs(theft.task, vcpu) && crowder.last > stall.time.first)
        blame.through = std::exchange(blame.culprit, crowder.task);
      blame.group = is_crowd ? 0 : desk_.group_of(blame.culprit);
      // Whoever ran may have been a bystander.
      file(theft.length, quota != nullptr && blame.cause == Cause::kHostCpu
                             ? Blame{.kind = "quota_or_task", .cpu = theft.host_cpu}
                             : blame);
    }
    if (unblamed >= desk_.long_exit()) file(unblamed, {.kind = "slow_to_run"});
  }

 private:
  struct Crowder {
    TaskId task = TaskId::kUnknown;
    HostTime last;
  };

  Blame throttling(const Stall& stall, const CpuQuota* unseen) const {
    Blame blame{.kind = "idle_cpu", .cpu = stall.throttled_cpu};
    if (stall.throttle == Throttle::kRealTime)
      return {.cause = Cause::kRtThrottle, .kind = real_time_limit_, .cpu = blame.cpu};
    if (stall.throttle == Throttle::kQuota)
      return {.cause = Cause::kCpuQuota, .cpu = blame.cpu, .code = model_.tasks()[stall.quota].name()};
    return unseen != nullptr
               ? Blame{.cause = Cause::kCpuQuota, .kind = "counted", .cpu = blame.cpu, .code = unseen->cgroup}
               : blame;
  }

  const bool sees_quotas_ = shows_all(model_.host().file(), Role::kThrottle);
  const std::string_view real_time_limit_ = real_time_limit(model_.host().file());
  Crowding crowding_{model_};
  std::vector<Crowder> crowders_;  // by vCPU
};

}  // namespace

std::unique_ptr<Detector> stolen_cpu(Desk& desk) { return std::make_unique<StolenCpu>(desk); }

}  // namespace tsync::why
