#include "host/analysis/analysis.h"

namespace tsync {

TaskRef TaskRef::to(const Model& model, TaskId id) {
  id = model.as_shown(id);
  if (id == TaskId::kUnknown) return {};
  if (id == TaskId::kBlurred) return {Kind::kBlurred};
  if (id == TaskId::kIdle) return {.kind = Kind::kIdle, .comm = "<idle>", .pid = 0};
  if (id == TaskId::kHiddenTask) return {Kind::kOther, true, std::string(kAHostTask)};
  if (id == TaskId::kHiddenVm)
    return {
        .kind = Kind::kOther, .on_host = true, .comm = std::string(kAnotherVm), .vm = std::string(kAnotherVm)};
  const Task& task = model.tasks()[id];
  TaskRef ref{task.pid == Pid::kUnknown ? Kind::kOther : Kind::kThread, task.machine == &model.host(),
              task.name()};
  if (task.kind == Task::Kind::kQuota) ref.comm = "its cgroup's CPU quota";
  if (ref.kind == Kind::kThread) ref.pid = raw(task.pid);
  if (task.owner.vm != nullptr) ref.vm = task.owner.vm->name;
  if (task.owner.vcpu) ref.vcpu = raw(*task.owner.vcpu);
  if (model.veil().shows_host()) ref.cgroup = task.cgroup;
  return ref;
}

Spread Spread::of(const Histogram& lengths) {
  if (lengths.count() == 0) return {};
  return {lengths.count(),
          {lengths.total()},
          HostDuration{lengths.median()},
          HostDuration{lengths.quantile(0.99)},
          HostDuration{lengths.max()}};
}

StallParts StallParts::of(const Model& model, const Stall& stall) {
  StallParts parts{stall.in_state,           {},
                   stall.throttled,          stall.throttle,
                   raw(stall.throttled_cpu), model.reasons().name(stall.reason),
                   stall.slept_in_vmm};
  for (const Theft& theft : stall.thefts)
    parts.thefts.push_back({TaskRef::to(model, theft.task), theft.length, raw(theft.host_cpu)});
  return parts;
}

std::string lack_of_vcpus(const Recording& recording) {
  const Host* host = recording.host();
  if (host == nullptr) return "the host's file is missing; name the recording's folder, or add that file";
  const auto has = [&](Role role) { return has_role(host->file(), role); };
  if (!host->owners.empty() || has(Role::kKvmExit) || has(Role::kUserspaceExit) || has(Role::kHaltEnd))
    return {};
  return "the host's trace has no kvm_exit events; record with the default events, or add -e kvm";
}

std::string lack_in_guests(const Recording& recording, std::initializer_list<Role> roles,
                           std::string_view events, std::string_view profile) {
  if (std::string lack = lack_of_vcpus(recording); !lack.empty()) return lack;
  for (const Guest& guest : recording.guests()) {
    if (std::all_of(roles.begin(), roles.end(), [&](Role role) { return has_role(*guest.files[0], role); }))
      return {};
  }
  return fmt::format("no guest's trace has the events that this takes ({}); record with --profile {}", events,
                     profile);
}

}  // namespace tsync
