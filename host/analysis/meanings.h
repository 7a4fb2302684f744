#pragma once

#include <array>
#include <vector>

#include "host/timeline/event.h"

namespace tsync {

// What an event tells an analysis. The comments name the fields that Meaning numbers from 0.
enum class Role : std::uint8_t {
  kNone,
  kMissed,
  kStack,
  kSwitch,    // prev_pid, prev_state, next_pid, next_comm
  kWaking,    // pid, target_cpu
  kWakeup,    // pid, target_cpu
  kMigrate,   // pid, dest_cpu
  kIrqEntry,  // name, which only a device's has
  kIrqExit,
  kSoftirqEntry,
  kSoftirqExit,
  kKvmEntry,       // vcpu_id
  kKvmExit,        // exit_reason, isa, guest_rip; on arm64 esr_ec, ret, vcpu_pc
  kUserspaceExit,  // reason, errno
  kHaltEnd,
  kGuestFpu,     // load
  kCpuid,        // function
  kIrqAccepted,  // apicid, vec
  kDeviceAccess,
  kTimerStart,  // hrtimer, expires
  kTimerEntry,  // hrtimer, now
  kTimerExit,
  kBlockIssue,     // dev, sector, nr_sector, rwbs
  kBlockComplete,  // dev, sector
};

struct Meaning {
  Role role = Role::kNone;
  std::array<const Field*, 4> fields{};  // never null once known; one that this kernel lacks reads as empty

  std::int64_t number(const Event& event, std::size_t field) const {
    return fields[field]->integer(event.payload());
  }
  std::int32_t id(const Event& event, std::size_t field) const {
    return static_cast<std::int32_t>(number(event, field));
  }
  std::string_view text(const Event& event, std::size_t field) const {
    return fields[field]->text(event.payload());
  }
};

// Looks each format's fields up by name, once, since kernels lay them out differently.
class Meanings {
 public:
  const Meaning& of(const Event& event) {
    const std::size_t machine = event.machine().index;
    const std::size_t index = event.format->index;
    const bool known =
        machine < rows_.size() && index < rows_[machine].size() && rows_[machine][index].fields[0] != nullptr;
    return known ? rows_[machine][index] : learn(event);
  }

 private:
  const Meaning& learn(const Event& event);

  std::vector<std::vector<Meaning>> rows_;
};

}  // namespace tsync
