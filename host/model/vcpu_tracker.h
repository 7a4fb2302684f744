#pragma once

#include "host/model/guest_cpu.h"
#include "host/model/machine_model.h"
#include "host/model/runs.h"
#include "host/model/stall_builder.h"

namespace tsync {

// Turns what the host did with one vCPU's thread into spans, stalls and exits. Its spans cover `span` exactly.
class VcpuTracker {
 public:
  class Surroundings {
   public:
    virtual ~Surroundings() = default;
    virtual TaskId holder_for(const VcpuTracker& vcpu, CpuId cpu) = 0;
    virtual TaskId as_shown(TaskId host_task) const = 0;
    virtual void tell(VcpuTracker& vcpu, const StateSpan& span) = 0;
    virtual void tell(VcpuTracker& vcpu, Stall& stall) = 0;
    virtual void tell(VcpuTracker& vcpu, const VcpuExit& exit) = 0;
  };

  VcpuTracker(const Vcpu& own, const Scheduler::Thread& thread, const MachineModel& host, const Tasks& tasks,
              TimeSpan span, Surroundings& around);

  // The thread must be running.
  void take_kvm(HostTime now, const Event& event, const Meaning& meaning, ExitReasons& reasons);
  void moved(HostTime now, const Scheduler::Stay& left, Scheduler::Trust trust);
  // An interrupt's handler has begun on top of its thread.
  void interrupted(HostTime now);
  // Something else that its state rests on may have changed.
  void refresh(HostTime now);
  // The interrupt, not the task that it ran on top of, has held its CPU since then.
  void blame_interrupt(HostTime now, TaskId interrupt, HostTime since);
  void finish();

  const StateSpan& open_span() const { return open_; }
  HostTime left_guest() const { return left_guest_; }

  Vcpu vcpu;
  const GuestCpu* guest_cpu = nullptr;

 private:
  enum class Place : std::uint8_t { kUnknown, kGuest, kKernel, kVmm };

  void take_edge(HostTime now, const Event& event, const Meaning& meaning, ExitReasons& reasons);
  void open_exit(HostTime now);
  void name_exit(const Event& event, const Meaning& meaning, ExitReasons& reasons);
  void rename_exit(ExitId reason);
  VcpuState state() const;
  void close_span(HostTime now);
  void emit(const StateSpan& span);
  void release_held();
  void settle_sleep(VcpuState state);
  VcpuState sleep_without_halt() const;
  void close_stall(VcpuState followed_by);
  void close_exit(bool reentered);

  const Scheduler::Thread& thread_;
  const MachineModel& host_;
  const Coverage& coverage_;
  TimeSpan span_;
  Surroundings& around_;

  Presence presence_;
  Place place_ = Place::kUnknown;
  bool exit_unlogged_ = false;  // it has left the guest, and its kvm_exit is yet to come
  bool halted_ = false;         // its latest exit was a halt
  bool polling_ = false;        // and it has neither slept nor been woken since
  bool vmm_halts_ = false;      // the VMM was given that halt to handle
  ExitId reason_ = ExitId::kUnknown;
  HostTime left_guest_ = HostTime::max();
  HostTime entered_vmm_;
  StateSpan open_;
  // Spans that later events may yet overturn: those off a CPU while another CPU has a gap, and, in a trace
  // with no exits, a sleep and what follows it, until it shows whether that was a halt.
  std::vector<StateSpan> held_;
  bool sleep_undecided_ = false;
  VcpuState last_told_ = VcpuState::kUnknown;
  VcpuState before_stall_ = VcpuState::kUnknown;
  WaitRef longest_sleep_;
  std::optional<VcpuExit> exit_;
  StallBuilder stall_;
};

}  // namespace tsync
