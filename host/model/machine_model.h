#pragma once

#include "host/model/coverage.h"
#include "host/model/meanings.h"
#include "host/model/scheduler.h"

namespace tsync {

// What ran where on one machine, by one file's events: its tasks, its interrupts, and who waited for whom.
class MachineModel : private Scheduler::Listener {
 public:
  struct Interrupts {
    int depth = 0;
    TaskId outermost = TaskId::kUnknown;
    HostTime since;
    HostTime left;
  };

  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void cpu_changed(MachineModel& machine, CpuId cpu) = 0;
    virtual void waited(const WaitRef& wait) = 0;
    virtual void tagged_moved(Scheduler::Thread& thread, const Scheduler::Stay& left,
                              Scheduler::Trust trust) = 0;
    // The CPU has entered its outermost interrupt, or left it.
    virtual void interrupts_changed(const MachineModel& machine, CpuId cpu) = 0;
  };

  // `shortest_wait`: those that are worth remembering; none if waits are not followed at all.
  MachineModel(const MachineFile& file, Tasks& tasks, Listener& listener,
               std::optional<HostDuration> shortest_wait);

  const MachineFile& file() const { return file_; }
  const Coverage& coverage() const { return coverage_; }
  Scheduler& scheduler() { return scheduler_; }
  const Scheduler& scheduler() const { return scheduler_; }
  const Interrupts& interrupts(CpuId cpu) const { return interrupts_[raw(cpu)]; }

  void take(HostTime now, const Event& event, const Meaning& meaning);
  // Only a task's birth, name or cgroup, from a time whose other events are not read.
  void recall(const Event& event, const Meaning& meaning);
  void begin_gap(HostTime now, CpuId cpu);
  // An event that only this thread can have logged shows that it runs there, outside any interrupt.
  void see_running(HostTime now, CpuId cpu, Pid pid);
  void leave_interrupts(CpuId cpu) { interrupts_[raw(cpu)].depth = 0; }
  // Tells of the threads that are still waiting for a CPU.
  void finish(HostTime now);
  // Adds a wait that the machine's own events cannot show, if the task is still alive.
  void add_wait(Wait wait);

 private:
  void moved(Scheduler::Thread& thread, const Scheduler::Stay& left, Scheduler::Trust trust) override;
  void cpu_changed(CpuId cpu, TaskId before, HostTime since) override;

  void take_switch(const Event& event, const Meaning& meaning);
  void take_waking(const Event& event, const Meaning& meaning);
  void take_task_news(const Event& event, const Meaning& meaning);
  void enter_interrupt(const Event& event, const Meaning& meaning);

  const MachineFile& file_;
  Tasks& tasks_;
  Listener& listener_;
  std::optional<HostDuration> shortest_wait_;
  Coverage coverage_;
  Scheduler scheduler_;
  std::vector<Interrupts> interrupts_;
  HostTime now_;
};

}  // namespace tsync
