#include "host/analysis/meanings.h"

#include "common/base/grow.h"
#include "host/timeline/stacks.h"

namespace tsync {
namespace {

struct Known {
  std::string_view event;
  Role role;
  std::array<std::string_view, 4> fields;
};

constexpr auto kKnown = std::to_array<Known>({
    {"sched_switch", Role::kSwitch, {"prev_pid", "prev_state", "next_pid", "next_comm"}},
    {"sched_waking", Role::kWaking, {"pid", "target_cpu"}},
    {"sched_wakeup", Role::kWakeup, {"pid", "target_cpu"}},
    {"sched_wakeup_new", Role::kWakeup, {"pid", "target_cpu"}},
    {"sched_migrate_task", Role::kMigrate, {"pid", "dest_cpu"}},
    {"irq_handler_entry", Role::kIrqEntry, {"name"}},
    {"irq_handler_exit", Role::kIrqExit, {}},
    {"softirq_entry", Role::kSoftirqEntry, {}},
    {"softirq_exit", Role::kSoftirqExit, {}},
    {"kvm_entry", Role::kKvmEntry, {"vcpu_id"}},
    {"kvm_exit", Role::kKvmExit, {"exit_reason", "isa", "guest_rip"}},
    {"kvm_exit", Role::kKvmExit, {"esr_ec", "ret", "vcpu_pc"}},
    {"kvm_userspace_exit", Role::kUserspaceExit, {"reason", "errno"}},
    {"kvm_vcpu_wakeup", Role::kHaltEnd, {}},
    {"kvm_fpu", Role::kGuestFpu, {"load"}},
    {"kvm_cpuid", Role::kCpuid, {"function"}},
    {"kvm_apic_accept_irq", Role::kIrqAccepted, {"apicid", "vec"}},
    {"kvm_fast_mmio", Role::kDeviceAccess, {}},
    {"kvm_mmio", Role::kDeviceAccess, {}},
    {"kvm_pio", Role::kDeviceAccess, {}},
    {"hrtimer_start", Role::kTimerStart, {"hrtimer", "expires"}},
    {"hrtimer_expire_entry", Role::kTimerEntry, {"hrtimer", "now"}},
    {"hrtimer_expire_exit", Role::kTimerExit, {}},
    {"block_rq_issue", Role::kBlockIssue, {"dev", "sector", "nr_sector", "rwbs"}},
    {"block_rq_complete", Role::kBlockComplete, {"dev", "sector"}},
});

}  // namespace

const Meaning& Meanings::learn(const Event& event) {
  static const Field absent{.offset = 1U << 30};
  const EventFormat& format = *event.format;
  Meaning& meaning = grown_to(grown_to(rows_, event.machine().index), format.index);
  meaning.fields.fill(&absent);
  if (event.is_missed()) meaning.role = Role::kMissed;
  if (is_stack(format)) meaning.role = Role::kStack;
  if (format.system == "irq_vectors" || format.system == "ipi") {
    if (format.name.ends_with("_entry")) meaning.role = Role::kIrqEntry;
    if (format.name.ends_with("_exit")) meaning.role = Role::kIrqExit;
  }
  for (const Known& known : kKnown) {
    if (known.event != format.name) continue;
    meaning.role = known.role;
    for (std::size_t i = 0; i < known.fields.size(); ++i) {
      if (const Field* field = format.field(known.fields[i])) meaning.fields[i] = field;
    }
  }
  return meaning;
}

}  // namespace tsync
