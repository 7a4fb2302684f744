#include "host/analysis/wording.h"

#include "common/base/text.h"
#include "host/format/json.h"
#include "host/timeline/time_text.h"

namespace tsync {

std::string share_of(std::int64_t part, std::int64_t whole) {
  return fmt::format("{:.1f} %", whole > 0 ? 100 * static_cast<double>(part) / static_cast<double>(whole) : 0);
}

std::string describe_instant(const Recording& recording, std::int64_t time) {
  return format_time(time, recording, 3) + (recording.in_nanoseconds() ? " s" : "");
}

std::string describe_span(const VcpuModel& model, const StateSpan& span) {
  if (is_runnable(span.state)) {
    const bool preempted = span.state == VcpuState::kPreempted;
    const std::string state = preempted ? "preempted" : "waiting";
    if (span.holder <= kIdleTask) return span.holder == kIdleTask ? state + ", CPU idle" : state;
    return state + (preempted ? " by " : " behind ") + model.host_task(span.holder);
  }
  if (span.state == VcpuState::kHypervisor) return "exit: " + model.reasons().name(span.reason);
  constexpr std::array kNames = {"in guest", "", "in the VMM", "host interrupt", "idle",
                                 "blocked",  "", "",           "unknown"};
  return kNames[static_cast<std::size_t>(span.state)];
}

std::string describe_causes(const VcpuModel& model, const Stall& stall) {
  constexpr std::size_t kMostCauses = 3;
  std::vector<std::pair<std::int64_t, std::string>> causes;
  std::int64_t unblamed = stall.ns.runnable() - stall.throttled_ns;
  for (const Theft& theft : stall.thefts) {
    unblamed -= theft.ns;
    if (causes.size() < kMostCauses)
      causes.emplace_back(theft.ns,
                          fmt::format("host CPU {} ran {}", theft.host_cpu, model.host_task(theft.task)));
  }
  const std::string& reason = model.reasons().name(stall.reason);
  causes.emplace_back(stall.throttled_ns,
                      fmt::format("it was runnable while host CPU {} sat idle, so its cgroup's CPU quota "
                                  "probably throttled it",
                                  stall.idle_cpu));
  causes.emplace_back(unblamed, "it waited for a host CPU to take it up");
  causes.emplace_back(stall.ns.in(VcpuState::kBlocked),
                      stall.slept_in_vmm
                          ? "it slept in the VMM, as when the VM is paused or the VMM holds a lock"
                          : "it slept in the host's kernel, as for a lock or swapped-out memory");
  causes.emplace_back(stall.ns.in(VcpuState::kVmm), fmt::format("the VMM worked after exit '{}'", reason));
  causes.emplace_back(stall.ns.in(VcpuState::kHypervisor), fmt::format("KVM handled exit '{}'", reason));
  causes.emplace_back(stall.ns.in(VcpuState::kHostIrq), "the host handled interrupts");
  std::stable_sort(causes.begin(), causes.end(), [](auto& a, auto& b) { return a.first > b.first; });

  std::vector<std::string> told;
  for (const auto& [ns, cause] : causes) {
    if (told.size() == kMostCauses || ns <= 0 || ns < causes[0].first / 8) break;
    told.push_back(fmt::format("{} ({})", cause, describe_length(model.recording(), ns)));
  }
  return join(told, "; ");
}

std::string guest_task_label(const VcpuModel& model, const Vcpu& vcpu, std::int32_t task) {
  return vcpu.machine != nullptr ? model.names().label(*vcpu.machine, task) : "(unknown)";
}

Json histogram_json(const Histogram& times) {
  const auto known = [&](std::int64_t ns) { return times.count() > 0 ? Json(ns) : Json(); };
  return {{"total_ns", times.total()},
          {"median_ns", known(times.median())},
          {"p99_ns", known(times.quantile(0.99))},
          {"max_ns", known(times.max())}};
}

Json vcpu_json(const Vcpu& vcpu) {
  return {{"guest", vcpu.guest}, {"vcpu", vcpu.number}, {"tid", vcpu.thread}};
}

Json state_times_json(const StateTimes& times) {
  Json json;
  for (std::size_t i = 0; i < times.size(); ++i) json[kStateKeys[i]] = times[i];
  return json;
}

Json host_task_json(const VcpuModel& model, std::int32_t task, std::int64_t ns) {
  const TaskOwner* owner = model.names().owners().of(task);
  return {{"comm", model.names().comm(*model.recording().host(), task)},
          {"pid", task},
          {"ns", ns},
          {"vm", owner != nullptr ? Json(owner->vm) : Json()},
          {"vcpu", owner != nullptr && owner->vcpu ? Json(*owner->vcpu) : Json()}};
}

Json guest_task_json(const VcpuModel& model, const Vcpu& vcpu, std::int32_t task) {
  if (task >= 0 && vcpu.machine != nullptr)
    return {{"comm", model.names().comm(*vcpu.machine, task)}, {"pid", task}, {"why_unknown", nullptr}};
  return {
      {"comm", nullptr}, {"pid", nullptr}, {"why_unknown", task == kBlurredTask ? "sync_bound" : "no_events"}};
}

}  // namespace tsync
