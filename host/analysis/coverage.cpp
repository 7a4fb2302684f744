#include "host/analysis/coverage.h"

#include "host/timeline/timeline.h"

namespace tsync {

bool shows_all(const Recording& recording, const Machine& machine, const std::string& system,
               const std::string& event) {
  return !machine.filters(system, event) && was_recorded(recording, machine, event);
}

Coverage::Coverage(const Recording& recording) {
  const Machine& host = *recording.host();
  runs = shows_all(recording, host, "kvm", "kvm_entry") && shows_all(recording, host, "kvm", "kvm_exit");
  switches = shows_all(recording, host, "sched", "sched_switch");
  wakeups = shows_all(recording, host, "sched", "sched_wakeup");
  wakings = !wakeups && shows_all(recording, host, "sched", "sched_waking");
  all_cpus = !host.masks_cpus();

  const auto note_unless = [this](bool covered, const char* events, const char* cost) {
    if (!covered) notes.push_back(fmt::format("the host's {} filtered or not recorded, so {}", events, cost));
  };
  note_unless(runs, "kvm_entry and kvm_exit were", "what a running vCPU did is unknown");
  note_unless(switches, "sched_switch was", "all time outside the guest is unknown");
  note_unless(wakeups || wakings, "sched_wakeup was", "all time asleep or waiting is unknown");
  note_unless(all_cpus, "other CPUs were", "all time off a CPU is unknown");
  // A short trace may hold no exit to the VMM although it was recorded; any other KVM event says that it was.
  note_unless(!runs || was_recorded(recording, host, "kvm_vcpu_wakeup") ||
                  was_recorded(recording, host, "kvm_userspace_exit"),
              "kvm_userspace_exit was", "time in the VMM counts as the hypervisor's");
}

}  // namespace tsync
