#include "host/model/coverage.h"

#include "host/model/meanings.h"

namespace tsync {

Coverage::Coverage(const MachineFile& file)
    : runs(shows_all(file, Role::kKvmEntry) && shows_all(file, Role::kKvmExit)),
      switches(shows_all(file, Role::kSwitch)),
      wakeups(shows_all(file, Role::kWakeup)),
      wakings(!wakeups && shows_all(file, Role::kWaking)),
      all_cpus(!file.masks_cpus()),
      halt_ends(shows_all(file, Role::kHaltEnd)),
      // Another tool's short trace may hold no exit to the VMM although it was recorded; any other KVM event
      // says that it was.
      vmm_exits(has_role(file, Role::kUserspaceExit) ||
                (file.annex().spec.events.empty() && has_role(file, Role::kHaltEnd))),
      vmm_returns(shows_all(file, Role::kGuestFpu)) {}

std::vector<std::string> Coverage::notes() const {
  std::vector<std::string> all;
  const auto note_unless = [&](bool covered, const char* events, const char* cost) {
    if (!covered) all.push_back(fmt::format("the host's {} filtered or not recorded, so {}", events, cost));
  };
  note_unless(runs, "kvm_entry and kvm_exit were", "what a running vCPU did is unknown");
  note_unless(switches, "sched_switch was", "all time outside the guest is unknown");
  note_unless(wakeups || wakings, "sched_wakeup was", "all time asleep or waiting is unknown");
  note_unless(all_cpus, "other CPUs were", "all time off a CPU is unknown");
  note_unless(!runs || vmm_exits, "kvm_userspace_exit was", "time in the VMM counts as the hypervisor's");
  return all;
}

}  // namespace tsync
