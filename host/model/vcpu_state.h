#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "host/model/exit_reasons.h"
#include "host/model/scheduler.h"

// What the model tells its observers of vCPUs. docs/analysis.md defines the states.
namespace tsync {

enum class VcpuState : std::uint8_t {
  kGuest,
  kHypervisor,
  kVmm,
  kHostIrq,
  kIdle,     // halted, or polling before it sleeps
  kBlocked,  // asleep without having halted
  kPreempted,
  kWaiting,  // woken, and not yet running
  kUnknown,
  kRunning,  // on a CPU, in a trace that has no entries and exits to say more
};
inline constexpr std::array kStateKeys = {"guest",   "hypervisor", "vmm",     "host_irq", "idle",
                                          "blocked", "preempted",  "waiting", "unknown",  "running"};

inline bool is_runnable(VcpuState state) {
  return state == VcpuState::kPreempted || state == VcpuState::kWaiting;
}
inline bool stands_still(VcpuState state) {
  return state != VcpuState::kGuest && state != VcpuState::kIdle && state < VcpuState::kUnknown;
}

struct StateTimes : std::array<HostDuration, kStateKeys.size()> {
  HostDuration& in(VcpuState state) { return (*this)[raw(state)]; }
  HostDuration in(VcpuState state) const { return (*this)[raw(state)]; }
  HostDuration runnable() const { return in(VcpuState::kPreempted) + in(VcpuState::kWaiting); }

  static void fields(auto& self, auto&& field) {
    for (std::size_t i = 0; i < self.size(); ++i) {
      if (i != raw(VcpuState::kRunning) || self[i].count > 0) field(kStateKeys[i], self[i]);
    }
  }
};

// Counts from 0, in the order in which the model meets them.
enum class VcpuId : std::uint32_t {};

struct Vcpu {
  VcpuId id{};
  const HostedVm* vm = nullptr;
  CpuId number{};  // in its guest
  Pid thread = Pid::kUnknown;
  TaskId task = TaskId::kUnknown;
  bool shown = true;  // observers hear nothing of one that is veiled

  std::string name() const { return vm->name + " vCPU " + std::to_string(raw(number)); }
};

struct StateSpan {
  TimeSpan time;
  VcpuState state = VcpuState::kUnknown;
  bool in_vmm = false;
  bool outranks_holder = false;      // its thread is real-time, and the holder is not
  ExitId reason = ExitId::kUnknown;  // of the latest exit
  CpuId host_cpu{};                  // that it runs on, or waits for
  // While it is runnable, the task, interrupt or quota that keeps it off that CPU; in kHostIrq, the interrupt.
  TaskId holder = TaskId::kUnknown;
};

struct Theft {
  TaskId task = TaskId::kUnknown;
  CpuId host_cpu{};
  HostDuration length;
};

enum class Throttle : std::uint8_t {
  kNone,
  kUnexplained,  // the scheduler left its CPU idle, and no event says why
  kRealTime,
  kQuota,
};

// An unbroken stretch in which a vCPU neither ran guest code nor was idle.
struct Stall {
  VcpuId vcpu{};
  TimeSpan time;
  StateTimes in_state{};
  std::vector<Theft> thefts;  // of its runnable time, the largest first
  HostDuration throttled;     // of that too; no task is blamed for it
  Throttle throttle = Throttle::kNone;
  TaskId quota = TaskId::kUnknown;
  CpuId throttled_cpu{};
  TaskId interrupt = TaskId::kUnknown;  // that took the most of its kHostIrq at once
  ExitId reason = ExitId::kUnknown;
  bool slept_in_vmm = false;
  WaitRef sleep;  // its longest, if the model follows waits
  VcpuState preceded_by = VcpuState::kUnknown;
  VcpuState followed_by = VcpuState::kUnknown;
  TaskId victim = TaskId::kUnknown;  // the guest's task that it held up
  bool woken_for = false;            // that task had yet to run

  // A halted vCPU that is kept waiting, only to go back to sleep, had no work to be late for.
  bool harmless() const { return followed_by == VcpuState::kIdle && in_state.runnable() > time.length() / 2; }
};

struct VcpuExit {
  ExitId reason = ExitId::kUnknown;
  std::uint64_t address = 0;
  TaskId guest_task = TaskId::kUnknown;
  // Until the next entry, less time idle, preempted or waiting if the trace shows those. None if a gap hides
  // it.
  std::optional<HostDuration> handling;
  TimeSpan time;  // until the next entry
  bool left_cpu = false;
};

}  // namespace tsync
