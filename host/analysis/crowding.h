#pragma once

#include <set>

#include "common/base/grow.h"
#include "host/analysis/tally.h"
#include "host/model/model.h"

namespace tsync {

// A task can take a vCPU's time without ever preempting it: it holds a CPU, and the scheduler packs
// the VM's threads onto the others, where they wait for each other. This counts, for a vCPU that waits
// behind its own VM, who holds the other CPUs that it has run on, if none of those is free.
class Crowding {
 public:
  explicit Crowding(const Model& model) : model_(model) {}

  void on_host_task(CpuId cpu, HostTime time, TaskId task) { grown_to(cpus_, cpu) = {task, time}; }

  // Calls `crowded(task, length)` for each.
  template <class Crowded>
  void on_span(const Vcpu& vcpu, const StateSpan& span, Crowded crowded) {
    Used& used = grown_to(used_, vcpu.id);
    if (span.state == VcpuState::kGuest && std::exchange(used.latest, span.host_cpu) != span.host_cpu)
      used.cpus.insert(span.host_cpu);
    if (!is_runnable(span.state) || used.cpus.size() < 2 || !belongs(span.holder, vcpu)) return;
    if (std::any_of(used.cpus.begin(), used.cpus.end(),
                    [&](CpuId cpu) { return grown_to(cpus_, cpu).task <= TaskId::kIdle; }))
      return;
    for (const CpuId cpu : used.cpus) {
      const Holder& holder = cpus_[raw(cpu)];
      if (cpu != span.host_cpu && holder.since < span.time.last && !belongs(holder.task, vcpu))
        crowded(holder.task, span.time.last - std::max(span.time.first, holder.since));
    }
  }

  bool belongs(TaskId task, const Vcpu& vcpu) const { return model_.tasks()[task].owner.vm == vcpu.vm; }

 private:
  struct Holder {
    TaskId task = TaskId::kUnknown;
    HostTime since;
  };
  struct Used {
    std::set<CpuId> cpus;
    std::optional<CpuId> latest;
  };

  const Model& model_;
  std::vector<Holder> cpus_;
  std::vector<Used> used_;  // by vCPU
};

}  // namespace tsync
