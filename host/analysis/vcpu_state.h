#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "host/timeline/machine.h"

// What the vCPU model tells its observers. Times are on the recording's timeline.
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
};

inline constexpr std::array kStateKeys = {"guest",   "hypervisor", "vmm",     "host_irq", "idle",
                                          "blocked", "preempted",  "waiting", "unknown"};

inline bool is_runnable(VcpuState state) {
  return state == VcpuState::kPreempted || state == VcpuState::kWaiting;
}
inline bool stands_still(VcpuState state) {
  return state != VcpuState::kGuest && state != VcpuState::kIdle && state != VcpuState::kUnknown;
}

struct StateTimes : std::array<std::int64_t, kStateKeys.size()> {
  std::int64_t& in(VcpuState state) { return (*this)[static_cast<std::size_t>(state)]; }
  std::int64_t in(VcpuState state) const { return (*this)[static_cast<std::size_t>(state)]; }
  std::int64_t runnable() const { return in(VcpuState::kPreempted) + in(VcpuState::kWaiting); }
};

inline constexpr std::int32_t kIdleTask = 0;
inline constexpr std::int32_t kUnknownTask = -1;
inline constexpr std::int32_t kBlurredTask = -2;  // the sync bound is too wide to tell

struct Vcpu {
  std::size_t index = 0;
  std::string guest;
  std::uint32_t number = 0;
  std::int32_t thread = 0;
  const Machine* machine = nullptr;  // null without the guest's file

  std::string name() const { return guest + " vCPU " + std::to_string(number); }
};

struct StateSpan {
  std::int64_t from = 0;
  std::int64_t to = 0;
  VcpuState state = VcpuState::kUnknown;
  bool in_vmm = false;
  std::uint32_t reason = 0;            // of the latest exit; see ExitReasons
  std::uint32_t host_cpu = 0;          // that it runs on, or waits for
  std::int32_t holder = kUnknownTask;  // while it is runnable: what that CPU runs instead
};

struct Theft {
  std::int32_t task = 0;
  std::uint32_t host_cpu = 0;
  std::int64_t ns = 0;
};

// An unbroken stretch in which a vCPU neither ran guest code nor was idle.
struct Stall {
  std::int64_t from = 0;
  std::int64_t to = 0;
  StateTimes ns{};
  std::vector<Theft> thefts;      // of its runnable time
  std::int64_t throttled_ns = 0;  // of that too; nobody is blamed for it
  std::uint32_t idle_cpu = 0;     // which sat idle while it was throttled
  std::uint32_t reason = 0;
  bool slept_in_vmm = false;
  VcpuState followed_by = VcpuState::kUnknown;
};

struct VcpuExit {
  std::uint32_t reason = 0;
  std::uint64_t address = 0;
  std::int32_t guest_task = kUnknownTask;
  // Until the next entry, without time idle, preempted or waiting. None if any of that is unknown.
  std::optional<std::int64_t> handling_ns;
};

class VcpuObserver {
 public:
  virtual ~VcpuObserver() = default;
  virtual void on_span(const Vcpu&, const StateSpan&) {}
  virtual void on_stall(const Vcpu&, const Stall&) {}
  virtual void on_exit(const Vcpu&, const VcpuExit&) {}
  // A CPU of any machine runs this task from now on.
  virtual void on_task(const Machine&, std::uint32_t /*cpu*/, std::int64_t /*time*/, std::int32_t /*task*/) {}
};

}  // namespace tsync
