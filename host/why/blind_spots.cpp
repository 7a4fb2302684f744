#include "common/base/text.h"
#include "host/why/result.h"

namespace tsync::why {
namespace {

struct Need {
  Cause cause;
  Role role;
  const char* events;
  const char* cost;
};

constexpr auto kOfHost = std::to_array<Need>({
    {Cause::kHostCpu, Role::kSwitch, "sched_switch", ""},
    {Cause::kHostIrq, Role::kSoftirqEntry, "interrupts", ""},
    {Cause::kCpuQuota, Role::kThrottle, "probes of throttling",
     ", so a task that ran meanwhile may be a bystander"},
    {Cause::kRtThrottle, Role::kSwitch, "sched_switch", ""},
    {Cause::kHostMemory, Role::kSwapIn, "probes of memory", ", so a fault's kind is unknown"},
    {Cause::kHostMemory, Role::kAsyncFault, "async page faults", ", in which a vCPU only looks idle"},
    {Cause::kVmm, Role::kUserspaceExit, "kvm_userspace_exit", ""},
    {Cause::kPaused, Role::kFutex, "probe of futexes", ", which tells a pause from a lock"},
    {Cause::kExitStorm, Role::kKvmExit, "kvm_exit", ""},
    {Cause::kSiblingVcpu, Role::kIrqAccepted, "IPIs", ""},
});

constexpr auto kOfGuest = std::to_array<Need>({
    {Cause::kDisk, Role::kBlockIssue, "disk requests"},
    {Cause::kHelperThread, Role::kBlockIssue, "disk requests"},
    {Cause::kGuestCpu, Role::kSwitch, "sched_switch"},
    {Cause::kGuestIrqsOff, Role::kTimerEntry, "timers"},
    {Cause::kSiblingVcpu, Role::kSwitch, "sched_switch"},
});

std::string lack_in_guest(const HostedVm& vm, const Need& need) {
  if (vm.guest == nullptr)
    return fmt::format("there is no trace from inside {}, where an agent would show {}", vm.name, need.events);
  const MachineFile& file = *vm.guest->files[0];
  if (!shows_all(file, need.role)) return fmt::format("{}'s trace has no {}", vm.name, need.events);
  return file.has_bounds() || file.sync_method() == "kvm"
             ? ""
             : vm.name + "'s sync has no bound; 'tsync-host resync' can find one";
}

}  // namespace

std::vector<BlindSpot> blind_spots_of(const Model& model, const std::vector<const HostedVm*>& vms) {
  std::vector<BlindSpot> spots;
  const MachineFile& host = model.host().file();
  const bool has_all_probes = host.annex().spec.events.end() !=
                              std::find_if(host.annex().spec.events.begin(), host.annex().spec.events.end(),
                                           [](auto& e) { return e.pattern == "tsync:futex"; });
  for (const Need& need : kOfHost) {
    // Another tool's file shows what was recorded only by what happened.
    if (shows_all(host, need.role) || (need.role == Role::kUserspaceExit && model.coverage().vmm_exits))
      continue;
    spots.push_back(
        {need.cause, fmt::format("the host's {} {}{}",
                                 has_all_probes ? "kernel lacks, refused or filtered the" : "trace has no",
                                 need.events, need.cost)});
  }
  for (const Need& need : kOfGuest) {
    for (const HostedVm* vm : vms) {
      if (std::string lack = lack_in_guest(*vm, need); !lack.empty())
        spots.push_back({need.cause, std::move(lack), vm->name});
    }
  }
  return spots;
}

}  // namespace tsync::why
