#pragma once

#include <set>

#include "common/base/grow.h"
#include "host/analysis/tally.h"
#include "host/analysis/vcpu_model.h"

namespace tsync {

// A task can take a vCPU's time without ever preempting it: it holds a CPU, and the scheduler packs
// the VM's threads onto the others, where they wait for each other. This counts, for a vCPU that waits
// behind its own VM, who holds the other CPUs that it has run on, if none of those is free.
class Crowding {
 public:
  explicit Crowding(const VcpuModel& model) : model_(model) {}

  void on_host_task(std::uint32_t cpu, std::int64_t time, std::int32_t task) {
    grown_to(cpus_, cpu) = {task, time};
  }

  void on_span(const Vcpu& vcpu, const StateSpan& span, Tally<std::int32_t>& crowders) {
    Used& used = grown_to(used_, vcpu.index);
    if (span.state == VcpuState::kGuest && std::exchange(used.latest, span.host_cpu) != span.host_cpu)
      used.cpus.insert(span.host_cpu);
    if (!is_runnable(span.state) || used.cpus.size() < 2 || !belongs(span.holder, vcpu)) return;
    if (std::any_of(used.cpus.begin(), used.cpus.end(),
                    [&](auto cpu) { return grown_to(cpus_, cpu).task <= kIdleTask; }))
      return;
    for (const std::uint32_t cpu : used.cpus) {
      const Holder& holder = cpus_[cpu];
      if (cpu != span.host_cpu && holder.since < span.to && !belongs(holder.task, vcpu))
        crowders.add(holder.task, span.to - std::max(span.from, holder.since), kUnknownTask);
    }
  }

  bool belongs(std::int32_t task, const Vcpu& vcpu) const {
    const TaskOwner* owner = model_.names().owners().of(task);
    return owner != nullptr && owner->vm == vcpu.guest;
  }

 private:
  struct Holder {
    std::int32_t task = kUnknownTask;
    std::int64_t since = 0;
  };

  struct Used {
    std::set<std::uint32_t> cpus;
    std::uint32_t latest = UINT32_MAX;
  };

  const VcpuModel& model_;
  std::vector<Holder> cpus_;
  std::vector<Used> used_;  // by vCPU
};

}  // namespace tsync
