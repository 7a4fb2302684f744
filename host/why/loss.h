#pragma once

// What every cause reports. docs/why.md tells what proves each.

#include <array>
#include <optional>
#include <string_view>

#include "host/model/vcpu_state.h"

namespace tsync::why {

enum class Cause : std::uint8_t {
  kHostCpu,
  kHostIrq,
  kCpuQuota,
  kRtThrottle,
  kHostMemory,
  kVmm,
  kPaused,
  kExitStorm,
  kSiblingVcpu,
  kHelperThread,
  kDisk,
  kGuestCpu,
  kGuestIrqsOff,
  kUnknown
};
inline constexpr std::array kCauseKeys = {"host_cpu",       "host_irq",      "cpu_quota", "rt_throttle",
                                          "host_memory",    "vmm",           "paused",    "exit_storm",
                                          "sibling_vcpu",   "helper_thread", "disk",      "guest_cpu",
                                          "guest_irqs_off", "unknown"};

// What a guest reached for.
struct Place {
  enum class Kind : std::uint8_t { kNone, kPort, kAddress, kMsr, kDisk };
  Kind kind = Kind::kNone;
  std::uint64_t number = 0;

  bool operator==(const Place&) const = default;
};

struct Blame {
  Cause cause = Cause::kUnknown;
  std::string_view kind;  // within the cause; a literal, and empty where the events do not tell
  TaskId culprit = TaskId::kUnknown;
  std::uint64_t group = 0;  // losses of one VM, cause and group make one finding
  Place place;
  ExitId reason = ExitId::kUnknown;
  CpuId cpu{};                        // of the host
  TaskId through = TaskId::kUnknown;  // the quota, the helper thread, or the VM's own thread that held the CPU
  WaitRef sleep;                      // of the thread that was held up, and so the start of a chain
  std::string_view code;              // in which it was found; the recording keeps the text
};

// Time that a vCPU, or a task on it, lost to one cause.
struct Loss {
  struct Root {
    VcpuId vcpu;
    Blame blame;
  };

  VcpuId vcpu{};
  TimeSpan time;
  HostDuration lost;  // within that time
  TaskId victim = TaskId::kUnknown;
  Blame blame;
  std::uint64_t count = 1;
  bool only_victims = false;            // the vCPU went on with other work
  bool may_repeat = false;              // another loss may tell of the same time
  std::optional<Root> root;             // what held up the sibling that it waited for
  std::optional<HostDuration> longest;  // of several

  HostDuration at_once() const { return longest.value_or(lost); }

  // The part that lies in the span, if it is spread evenly.
  HostDuration lost_in(TimeSpan span) const {
    const HostDuration shared = (time & span).length();
    return shared == time.length() ? lost
                                   : HostDuration{static_cast<std::int64_t>(static_cast<double>(lost.count) *
                                                                            shared.share_of(time.length()))};
  }
};

// The last of a chain of waits.
inline const Wait& root_of(const Wait& wait) { return wait.cause ? root_of(*wait.cause) : wait; }

}  // namespace tsync::why
