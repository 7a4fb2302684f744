#include "host/analysis/steal.h"

#include "host/model/counters.h"

namespace tsync {
namespace {

std::vector<std::string> unmeasured_states(const Model& model) {
  const Coverage& has = model.coverage();
  const bool off_cpu = has.switches && has.all_cpus;
  const bool wakes = off_cpu && (has.wakeups || has.wakings);
  const bool irqs =
      has_role(model.host().file(), Role::kIrqEntry) || has_role(model.host().file(), Role::kSoftirqEntry);
  // In the order of VcpuState.
  const std::array measured = {has.runs,
                               has.runs && has.switches,
                               has.switches && (has.runs ? has.vmm_exits : has.vmm_returns),
                               has.switches && irqs,
                               wakes && (has.runs || has.halt_ends),
                               wakes,
                               off_cpu,
                               wakes};
  std::vector<std::string> keys;
  for (std::size_t i = 0; i < measured.size(); ++i) {
    if (!measured[i]) keys.emplace_back(kStateKeys[i]);
  }
  return keys;
}

}  // namespace

void Steal::on_task(const Machine& machine, CpuId cpu, HostTime time, TaskId task) {
  if (&machine == &model_.host()) crowding_.on_host_task(cpu, time, task);
}

void Steal::on_span(const Vcpu& vcpu, const StateSpan& span) {
  Sums& sums = grown_to(vcpus_, vcpu.id);
  sums.in_state.in(span.state) += span.time.length();
  crowding_.on_span(
      vcpu, span, [&](TaskId task, HostDuration length) { sums.crowders.add(task, length, TaskId::kUnknown); });
}

void Steal::on_stall(const Vcpu& vcpu, const Stall& stall) {
  if (stall.in_state.runnable().count == 0) return;
  Sums& sums = grown_to(vcpus_, vcpu.id);
  sums.throttled += stall.throttled;
  sums.throttle = std::max(sums.throttle, stall.throttle);
  for (const Theft& theft : stall.thefts) sums.thieves.add(theft.task, theft.length, TaskId::kUnknown);
  sums.victims.add(stall.victim, stall.in_state.runnable(), TaskId::kUnknown);
}

StealResult Steal::result() const {
  static const Sums none;
  StealResult result{model_.span().length(), {}, unmeasured_states(model_)};
  for (const Vcpu* vcpu : model_.vcpus()) {
    const Sums& sums = raw(vcpu->id) < vcpus_.size() ? vcpus_[raw(vcpu->id)] : none;
    auto& account = result.vcpus.emplace_back(StealResult::Account{
        VcpuRef::to(*vcpu), vcpu->vm->guest != nullptr, sums.in_state, sums.throttled, sums.throttle});
    for (const auto& [task, length] : sums.thieves.largest(top_, model_.tasks().lasting_order()))
      account.thieves.push_back({TaskRef::to(model_, task), length});
    for (const auto& [task, length] : sums.victims.largest(top_, model_.tasks().lasting_order()))
      account.victims.push_back({{TaskRef::to(model_, task)}, length});
    for (const auto& [task, length] : sums.crowders.largest(top_, model_.tasks().lasting_order()))
      account.crowders.push_back({TaskRef::to(model_, task), length});
    if (const auto counted = counted_between(model_.host().file(), vcpu->thread, model_.span()))
      account.counted = counted->waited;
    // A state that was measured after all needs no excuse.
    std::erase_if(result.not_recorded, [&](const std::string& key) {
      return sums.in_state[std::find(kStateKeys.begin(), kStateKeys.end(), key) - kStateKeys.begin()].count > 0;
    });
  }
  return result;
}

}  // namespace tsync
