#include "common/base/grow.h"
#include "common/base/text.h"
#include "host/why/detector.h"

namespace tsync::why {

bool Desk::asks_about(TaskId id) const {
  const Task& task = model.tasks()[id];
  return task.kind == Task::Kind::kThread && task_matches(options.tasks, task.pid, task.name());
}

void Desk::file(Loss loss) {
  if (loss.time.first < model.span().first) {
    loss.lost = loss.lost_in(model.span());
    loss.time = loss.time & model.span();
  }
  if (loss.lost.count > 0) filed.emplace_back(model.now(), std::move(loss));
}

void Desk::note(const Vcpu& vcpu, const StateSpan& span) {
  if (span.state == VcpuState::kGuest || span.state == VcpuState::kRunning) return;
  if (raw(vcpu.id) >= totals_.size())
    totals_.resize(raw(vcpu.id) + 1, {RunningTotal(length(1ms)), RunningTotal(length(1ms))});
  Totals& own = totals_[raw(vcpu.id)];
  if (span.state == VcpuState::kIdle) own.halted_on = span.host_cpu;
  (span.state == VcpuState::kIdle ? own.idle : own.absent).add(span.time);
}

HostDuration Desk::total(const Vcpu& vcpu, TimeSpan span, bool of_idle) const {
  const StateSpan& present = model.present_span(vcpu);
  const bool counts = of_idle ? present.state == VcpuState::kIdle
                              : stands_still(present.state) || present.state == VcpuState::kUnknown;
  HostDuration sum = counts ? (TimeSpan{present.time.first, model.now()} & span).length() : HostDuration{};
  if (raw(vcpu.id) < totals_.size())
    sum += (of_idle ? totals_[raw(vcpu.id)].idle : totals_[raw(vcpu.id)].absent).within(span);
  return sum;
}

HostDuration Desk::absent(const Vcpu& vcpu, TimeSpan span) const { return total(vcpu, span, false); }
HostDuration Desk::idle(const Vcpu& vcpu, TimeSpan span) const { return total(vcpu, span, true); }

const CpuQuota* Desk::unseen_quota(const Vcpu& vcpu) const {
  for (const CpuQuota& quota : model.host().file().annex().quotas) {
    if (quota.throttles > 0 && contains(quota.threads, raw(vcpu.thread))) return &quota;
  }
  return nullptr;
}

bool Desk::sync_resolves(const Vcpu& vcpu, HostDuration span) const {
  const auto bound = model.sync_bound(vcpu);
  return bound && *bound <= span / 8;
}

std::uint64_t Desk::group_of(TaskId id) {
  std::uint64_t& group = grown_to(groups_, id);
  if (group != 0) return group;
  const Task& task = model.tasks()[id];
  const std::string_view unit = unit_of(task.cgroup);
  const std::string_view name =
      std::string_view(task.name()).substr(0, task.name().find('/'));  // of any CPU's kworker
  return group = (task.kind == Task::Kind::kNone
                      ? raw(id)
                      : std::hash<std::string_view>()(task.owner.vm != nullptr ? task.owner.vm->name
                                                      : unit.empty()           ? name
                                                                               : unit))
                     << 1 |
                 1;
}

std::string_view unit_of(std::string_view cgroup) {
  std::string_view unit;
  for (const std::string_view part : split(cgroup, "/")) {
    if (cgroup.starts_with("/kubepods") &&
        (part.starts_with("pod") || part.find("-pod") != std::string_view::npos))
      return part;
    const bool is_login = part.starts_with("session-") || part.starts_with("user@") || part == "init.scope";
    if ((part.ends_with(".service") || part.ends_with(".scope")) && !is_login) unit = part;
  }
  return unit;
}

}  // namespace tsync::why
