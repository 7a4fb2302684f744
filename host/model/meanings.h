#pragma once

#include <array>
#include <initializer_list>
#include <string>
#include <vector>

#include "host/timeline/event.h"

// What events mean. Every difference between kernels and architectures is a row of the table in meanings.cpp,
// so that nothing else knows an event's name.
namespace tsync {

// The comments name the fields that Meaning numbers from 0.
enum class Role : std::uint8_t {
  kNone,
  kMissed,
  kStack,
  kSwitch,    // prev_pid, prev_state, next_pid, next_comm, prev_comm, prev_prio, next_prio
  kWaking,    // pid, target_cpu
  kWakeup,    // pid, target_cpu
  kBirth,     // pid, target_cpu: a new task's first wake-up
  kMigrate,   // pid, dest_cpu, orig_cpu
  kNewTask,   // pid, comm, clone_flags
  kRename,    // pid, newcomm
  kAttach,    // pid, dst_path
  kIrqEntry,  // name, irq; only a device's has them
  kIrqExit,
  kSoftirqEntry,  // vec
  kSoftirqExit,
  kKvmEntry,       // vcpu_id
  kKvmExit,        // reason, kind of reason, guest address, detail, second detail
  kUserspaceExit,  // reason, errno
  kHaltEnd,        // ns, waited
  kGuestFpu,       // load
  kWaitTrap,       // is_wfe
  kCpuid,          // function
  kIrqAccepted,    // apicid, vec
  kIrqRaised,      // for a vCPU that it does not name
  kPortAccess,     // port
  kMemoryAccess,   // guest address
  kTimerStart,     // hrtimer, expires
  kTimerEntry,     // hrtimer, now
  kTimerExit,
  kBlockIssue,     // dev, sector, nr_sector, rwbs
  kBlockComplete,  // dev, sector
  kThrottle,       // cgroup, cpu
  kUnthrottle,     // cgroup, cpu
  kBioQueue,
  kMsrAccess,       // ecx
  kHypercall,       // nr, a1
  kAsyncFault,      // token
  kAsyncFaultOver,  // token
  kOverHigh,  // from here to kFirstTouch, what a thread does about memory; of several, the first tells the most
  kSwapIn,
  kReclaim,
  kCompaction,
  kNumaBalancing,
  kPageMoving,
  kCopyOnWrite,
  kFirstTouch,
  kDirtyLog,
  kSplitLock,
  kFutex,       // op
  kFrozen,      // path, val
  kCallQueued,  // cpu
  kConsole,     // msg
};

inline constexpr std::size_t kRoleCount = static_cast<std::size_t>(Role::kConsole) + 1;

struct Meaning {
  static constexpr std::size_t kMostFields = 7;

  Role role = Role::kNone;
  std::array<const Field*, kMostFields>
      fields{};  // never null once known; one that this kernel lacks reads as empty

  std::int64_t number(const Event& event, std::size_t field) const {
    return fields[field]->integer(event.payload());
  }
  Pid pid(const Event& event, std::size_t field) const {
    return Pid{static_cast<std::int32_t>(number(event, field))};
  }
  CpuId cpu(const Event& event, std::size_t field) const {
    return CpuId{static_cast<std::uint32_t>(number(event, field))};
  }
  std::string_view text(const Event& event, std::size_t field) const {
    return fields[field]->text(event.payload());
  }
};

// Looks each format's fields up by name, once, since kernels lay them out differently.
class Meanings {
 public:
  const Meaning& of(const Event& event) {
    const std::size_t file = event.file().index();
    const std::size_t index = event.format->index;
    const bool known =
        file < rows_.size() && index < rows_[file].size() && rows_[file][index].fields[0] != nullptr;
    return known ? rows_[file][index] : learn(event);
  }

 private:
  const Meaning& learn(const Event& event);

  std::vector<std::vector<Meaning>> rows_;
};

// Some x86 kernels log one edge too few when they handle an exit without leaving their inner loop.
enum class FastPath : std::uint8_t { kLogged, kSkipsEntry, kSkipsExit };
FastPath fast_path_of(const MachineFile& host);

// The names of the events that have these roles.
std::vector<std::string> events_of(std::initializer_list<Role> roles);

// Whether the file has events of that role, and whether it has them with no filter that may have hidden some.
bool has_role(const MachineFile& file, Role role);
bool shows_all(const MachineFile& file, Role role);

}  // namespace tsync
