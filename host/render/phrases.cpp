#include "host/render/phrases.h"

#include "common/base/cpus.h"
#include "common/base/text.h"

namespace tsync {

std::string name_of(const VcpuRef& vcpu) { return fmt::format("{} vCPU {}", vcpu.guest, vcpu.vcpu); }

std::string name_of(const TaskRef& task) {
  if (task.kind == TaskRef::Kind::kIdle) return "(idle)";
  if (task.kind == TaskRef::Kind::kBlurred) return "(the sync is too rough to tell)";
  if (!task.comm) return "(unknown)";
  if (!task.pid) return printable(*task.comm);
  std::string plain = fmt::format("{}-{}", printable(*task.comm), *task.pid);
  if (!task.vm) return task.on_host && vcpu_number_in(*task.comm) ? "another VM's vCPU (" + plain + ")" : plain;
  return task.vcpu ? fmt::format("{} vCPU {} ({})", *task.vm, *task.vcpu, plain)
                   : fmt::format("{}'s {}", *task.vm, plain);
}

std::string describe_span(const Model& model, const StateSpan& span) {
  if (is_runnable(span.state)) {
    const bool preempted = span.state == VcpuState::kPreempted;
    const std::string state = preempted ? "preempted" : "waiting";
    if (span.holder <= TaskId::kIdle) return span.holder == TaskId::kIdle ? state + ", CPU idle" : state;
    return state + (preempted ? " by " : " behind ") + name_of(TaskRef::to(model, span.holder));
  }
  if (span.state == VcpuState::kHypervisor) return "exit: " + model.reasons().name(span.reason);
  constexpr std::array kNames = {"in guest", "", "in the VMM", "host interrupt", "idle",
                                 "blocked",  "", "",           "unknown",        "running"};
  return kNames[raw(span.state)];
}

std::string describe_throttle(Throttle throttle) {
  return throttle == Throttle::kQuota      ? "its cgroup's CPU quota"
         : throttle == Throttle::kRealTime ? "the host's limit on real-time tasks"
                                           : "a limit that the events do not show";
}

std::string describe_causes(const StallParts& stall, TimeUnit unit) {
  constexpr std::size_t kMostCauses = 3;
  std::vector<std::pair<HostDuration, std::string>> causes;
  HostDuration unblamed = stall.in_state.runnable() - stall.throttled;
  for (const Taken& theft : stall.thefts) {
    unblamed -= theft.length;
    if (causes.size() < kMostCauses)
      causes.emplace_back(theft.length,
                          fmt::format("host CPU {} ran {}", theft.cpu.value_or(0), name_of(theft.task)));
  }
  const auto in = [&](VcpuState state) { return stall.in_state.in(state); };
  causes.emplace_back(stall.throttled,
                      stall.throttle == Throttle::kUnexplained
                          ? fmt::format("it was runnable while host CPU {} sat idle; the events do not show "
                                        "whether a quota or another limit held it",
                                        stall.throttled_cpu)
                          : describe_throttle(stall.throttle) + " throttled it");
  causes.emplace_back(unblamed, "it waited for a host CPU to take it up");
  causes.emplace_back(in(VcpuState::kBlocked),
                      stall.slept_in_vmm ? "it slept in the VMM" : "it slept in the host's kernel");
  causes.emplace_back(in(VcpuState::kVmm),
                      fmt::format("the VMM worked on {}", describe_exit(stall.exit_reason)));
  causes.emplace_back(in(VcpuState::kHypervisor),
                      fmt::format("KVM handled {}", describe_exit(stall.exit_reason)));
  causes.emplace_back(in(VcpuState::kHostIrq), "the host handled interrupts");
  std::stable_sort(causes.begin(), causes.end(), [](auto& a, auto& b) { return a.first > b.first; });
  std::vector<std::string> told;
  for (const auto& [length, cause] : causes) {
    if (told.size() == kMostCauses || length.count <= 0 || length < causes[0].first / 8) break;
    told.push_back(fmt::format("{} ({})", cause, describe_length(length, unit)));
  }
  return join(told, "; ");
}

std::string describe_activity(const HostActivity& activity, TimeUnit unit) {
  using enum HostActivity::Mostly;
  if (activity.mostly == kStoodStill) return describe_causes(activity.stall, unit);
  return activity.mostly == kUnknown ? "the host's trace does not show what it did"
         : activity.mostly == kIdle  ? "the vCPU was idle"
                                     : "the host let the vCPU run";
}

void add_cells(const Spread& lengths, TimeUnit unit, std::vector<std::string>& row) {
  for (const auto& length : {std::optional(lengths.total), lengths.median, lengths.p99, lengths.max})
    row.push_back(lengths.count > 0 ? describe_length(*length, unit) : "-");
}

}  // namespace tsync
