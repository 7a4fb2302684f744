#include "host/model/meanings.h"

#include <algorithm>

#include "common/base/grow.h"
#include "common/base/linux_version.h"
#include "host/timeline/stacks.h"

namespace tsync {
namespace {

struct Known {
  std::string_view system;
  std::string_view event;
  Role role;
  std::array<std::string_view, Meaning::kMostFields> fields;
};

// Of several rows for one event, each field comes from the last that this kernel has.
constexpr auto kKnown = std::to_array<Known>({
    {"sched",
     "sched_switch",
     Role::kSwitch,
     {"prev_pid", "prev_state", "next_pid", "next_comm", "prev_comm", "prev_prio", "next_prio"}},
    {"sched", "sched_waking", Role::kWaking, {"pid", "target_cpu"}},
    {"sched", "sched_wakeup", Role::kWakeup, {"pid", "target_cpu"}},
    {"sched", "sched_wakeup_new", Role::kBirth, {"pid", "target_cpu"}},
    {"sched", "sched_migrate_task", Role::kMigrate, {"pid", "dest_cpu", "orig_cpu"}},
    {"task", "task_newtask", Role::kNewTask, {"pid", "comm", "clone_flags"}},
    {"task", "task_rename", Role::kRename, {"pid", "newcomm"}},  // some kernels lack pid
    {"cgroup", "cgroup_attach_task", Role::kAttach, {"pid", "dst_path"}},
    {"irq", "irq_handler_entry", Role::kIrqEntry, {"name", "irq"}},
    {"irq", "irq_handler_exit", Role::kIrqExit, {}},
    {"irq", "softirq_entry", Role::kSoftirqEntry, {"vec"}},
    {"irq", "softirq_exit", Role::kSoftirqExit, {}},
    {"kvm", "kvm_entry", Role::kKvmEntry, {"vcpu_id"}},
    {"kvm", "kvm_exit", Role::kKvmExit, {"exit_reason", "isa", "guest_rip", "info1", "info2"}},  // x86
    {"kvm", "kvm_exit", Role::kKvmExit, {"esr_ec", "ret", "vcpu_pc"}},                           // arm64
    {"kvm", "kvm_userspace_exit", Role::kUserspaceExit, {"reason", "errno"}},
    {"kvm", "kvm_vcpu_wakeup", Role::kHaltEnd, {"ns", "waited"}},
    {"kvm", "kvm_fpu", Role::kGuestFpu, {"load"}},
    {"kvm", "kvm_wfx_arm64", Role::kWaitTrap, {"is_wfe"}},
    {"kvm", "kvm_irq_line", Role::kIrqRaised, {}},  // arm64
    {"kvm", "kvm_cpuid", Role::kCpuid, {"function"}},
    {"kvm", "kvm_apic_accept_irq", Role::kIrqAccepted, {"apicid", "vec"}},
    {"kvm", "kvm_pio", Role::kPortAccess, {"port"}},
    {"kvm", "kvm_fast_mmio", Role::kMemoryAccess, {"gpa"}},
    {"kvm", "kvm_mmio", Role::kMemoryAccess, {"gpa"}},
    {"timer", "hrtimer_start", Role::kTimerStart, {"hrtimer", "expires"}},
    {"timer", "hrtimer_expire_entry", Role::kTimerEntry, {"hrtimer", "now"}},
    {"timer", "hrtimer_expire_exit", Role::kTimerExit, {}},
    {"block", "block_rq_issue", Role::kBlockIssue, {"dev", "sector", "nr_sector", "rwbs"}},
    {"block", "block_rq_complete", Role::kBlockComplete, {"dev", "sector"}},
    {"block", "block_bio_queue", Role::kBioQueue, {}},
    {"kvm", "kvm_msr", Role::kMsrAccess, {"ecx"}},
    {"kvm", "kvm_hypercall", Role::kHypercall, {"nr", "a1"}},
    {"kvm", "kvm_async_pf_not_present", Role::kAsyncFault, {"token"}},
    {"kvm", "kvm_async_pf_ready", Role::kAsyncFaultOver, {"token"}},
    {"vmscan", "mm_vmscan_direct_reclaim_begin", Role::kReclaim, {}},
    {"vmscan", "mm_vmscan_memcg_reclaim_begin", Role::kReclaim, {}},
    {"compaction", "mm_compaction_begin", Role::kCompaction, {}},
    {"cgroup", "cgroup_notify_frozen", Role::kFrozen, {"path", "val"}},
    {"csd", "csd_queue_cpu", Role::kCallQueued, {"cpu"}},
    {"printk", "console", Role::kConsole, {"msg"}},
    {"tsync", "cpu_throttle", Role::kThrottle, {"cgroup", "cpu"}},  // our kprobes
    {"tsync", "cpu_unthrottle", Role::kUnthrottle, {"cgroup", "cpu"}},
    {"tsync", "over_memory_high", Role::kOverHigh, {}},
    {"tsync", "swap_in", Role::kSwapIn, {}},
    {"tsync", "numa_scan", Role::kNumaBalancing, {}},
    {"tsync", "numa_fault", Role::kNumaBalancing, {}},
    {"tsync", "page_moving", Role::kPageMoving, {}},
    {"tsync", "copy_on_write", Role::kCopyOnWrite, {}},
    {"tsync", "first_touch", Role::kFirstTouch, {}},
    {"tsync", "first_touch_huge", Role::kFirstTouch, {}},
    {"tsync", "dirty_log", Role::kDirtyLog, {}},
    {"tsync", "split_lock", Role::kSplitLock, {}},
    {"tsync", "irqfd", Role::kIrqRaised, {}},
    {"tsync", "msi", Role::kIrqRaised, {}},
    {"tsync", "futex", Role::kFutex, {"op"}},
});

}  // namespace

const Meaning& Meanings::learn(const Event& event) {
  static const Field absent{.offset = 1U << 30};
  const EventFormat& format = *event.format;
  Meaning& meaning = grown_to(grown_to(rows_, event.file().index()), format.index);
  meaning.fields.fill(&absent);
  if (event.is_missed()) meaning.role = Role::kMissed;
  if (is_stack(format)) meaning.role = Role::kStack;
  if (format.system == "irq_vectors" || format.system == "ipi") {  // x86's, and arm64's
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

// The fast path came with Linux 5.8. Intel's loop held kvm_entry from 5.11, and AMD's kvm_exit from 6.2.
FastPath fast_path_of(const MachineFile& host) {
  const auto version = linux_version_in(host.header().uname);
  if (version < LinuxVersion{5, 8} || version >= LinuxVersion{6, 2} || !host.header().uname.ends_with("86_64"))
    return FastPath::kLogged;
  return version < LinuxVersion{5, 11} ? FastPath::kSkipsEntry : FastPath::kSkipsExit;
}

std::vector<std::string> events_of(std::initializer_list<Role> roles) {
  std::vector<std::string> names;
  for (const Known& known : kKnown) {
    if (contains(roles, known.role)) names.emplace_back(known.event);
  }
  return names;
}

bool has_role(const MachineFile& file, Role role) {
  return std::any_of(kKnown.begin(), kKnown.end(),
                     [&](auto& known) { return known.role == role && file.recorded(known.event); });
}

bool shows_all(const MachineFile& file, Role role) {
  return std::any_of(kKnown.begin(), kKnown.end(), [&](auto& known) {
    return known.role == role && !file.filters(known.system, known.event) && file.recorded(known.event);
  });
}

}  // namespace tsync
