#include "host/session/config.h"

#include <array>
#include <boost/algorithm/string/replace.hpp>

#include "common/base/codec.h"
#include "common/base/text.h"
#include "common/ftrace/setup.h"

namespace tsync {
namespace {

constexpr std::array kEverywhere = {"sched:sched_switch",
                                    "sched:sched_waking",
                                    "sched:sched_wakeup",
                                    "sched:sched_wakeup_new",
                                    "sched:sched_migrate_task",
                                    "sched:sched_process_exec",
                                    "sched:sched_process_exit",
                                    "irq:irq_handler_*",
                                    "irq:softirq_entry",
                                    "irq:softirq_exit",
                                    "irq_vectors:local_timer_*",
                                    "irq_vectors:reschedule_*",
                                    "irq_vectors:call_function_*",
                                    "task:task_newtask",
                                    "task:task_rename"};
constexpr std::array kKvm = {"kvm:kvm_entry",       "kvm:kvm_exit", "kvm:kvm_userspace_exit",
                             "kvm:kvm_vcpu_wakeup", "kvm:kvm_fpu",  "kvm:kvm_inj_virq",
                             "kvm:kvm_wfx_arm64"};
constexpr std::array kTimers = {"timer:hrtimer_start", "timer:hrtimer_expire_entry",
                                "timer:hrtimer_expire_exit"};
constexpr std::array kRequests = {"block:block_rq_issue", "block:block_rq_complete"};
constexpr std::array kNotifications = {"kvm:kvm_fast_mmio", "kvm:kvm_mmio", "kvm:kvm_pio"};
constexpr std::array kRaisedInterrupts = {"kvm:kvm_apic_accept_irq", "kvm:kvm_irq_line", "tsync:irqfd",
                                          "tsync:msi"};

// What `why` needs beyond all those. The first are wanted only from the chosen VMs' vCPUs.
constexpr std::array kVcpuClues = {"kvm:kvm_msr",
                                   "kvm:kvm_hypercall",
                                   "kvm:kvm_async_pf_not_present",
                                   "kvm:kvm_async_pf_ready",
                                   "tsync:first_touch",
                                   "tsync:first_touch_huge",
                                   "tsync:copy_on_write",
                                   "tsync:numa_scan",
                                   "tsync:numa_fault",
                                   "tsync:split_lock",
                                   "tsync:futex"};

constexpr std::array kHostClues = {"vmscan:mm_vmscan_direct_reclaim_begin",
                                   "vmscan:mm_vmscan_memcg_reclaim_begin",
                                   "compaction:mm_compaction_begin",
                                   "cgroup:cgroup_notify_frozen",
                                   "block:block_bio_queue",
                                   "tsync:over_memory_high",
                                   "tsync:swap_in",
                                   "tsync:page_moving",
                                   "tsync:dirty_log",  // in a thread that a migration starts
                                   "tsync:cpu_throttle",
                                   "tsync:cpu_unthrottle"};
constexpr std::array kGuestClues = {"printk:console", "csd:csd_queue_cpu"};

bool is_full(const SessionConfig& config) { return config.default_events && !config.profile_lean; }

template <class Names>
void put_first(const Names& names, TraceSpec& spec) {
  for (const char* name : names) spec.events.insert(spec.events.begin(), {name, "", true});
}

// A trigger's event is recorded too, unfiltered if it is a default.
TraceSpec with_common_events(const SessionConfig& config, TraceSpec spec) {
  if (config.default_events) put_first(kEverywhere, spec);
  if (config.profile_io || is_full(config)) put_first(kRequests, spec);
  for (const EventChoice& trigger : spec.trigger_events)
    spec.events.insert(spec.events.begin(), {trigger.pattern});
  spec.markers = spec.markers || !spec.trigger_markers.empty();
  spec.hold = config.flight.enabled;
  return spec;
}

}  // namespace

SyncMode parse_sync_mode(std::string_view text) {
  constexpr std::array<std::string_view, 5> kNames = {"auto", "kvm", "exit", "ptp", "ptp-kvm"};
  for (std::size_t i = 0; i < kNames.size(); ++i) {
    if (boost::replace_all_copy(std::string(trim(text)), "_", "-") == kNames[i])
      return static_cast<SyncMode>(i);
  }
  fail<UsageError>("unknown sync method '{}'; use auto, kvm, ptp-kvm, exit or ptp", text);
}

std::string probe_filter() { return fmt::format("function == {:#x}", kProbeLeaf); }

TraceSpec standing_spec() {
  TraceSpec spec{.hold = true};
  put_first(std::array{"sched:sched_switch",
                       "sched:sched_wakeup",
                       "sched:sched_wakeup_new",
                       "sched:sched_migrate_task",
                       "task:task_newtask",
                       "task:task_rename",
                       "cgroup:cgroup_attach_task",
                       "cgroup:cgroup_notify_frozen",
                       "kvm:kvm_vcpu_wakeup",
                       "kvm:kvm_async_pf_not_present",
                       "kvm:kvm_async_pf_ready",
                       "vmscan:mm_vmscan_direct_reclaim_begin",
                       "vmscan:mm_vmscan_memcg_reclaim_begin",
                       "compaction:mm_compaction_begin",
                       "tsync:over_memory_high",
                       "tsync:swap_in",
                       "tsync:page_moving",
                       "tsync:split_lock",
                       "tsync:cpu_throttle",
                       "tsync:cpu_unthrottle"},
            spec);
  return spec;
}

std::vector<std::string> vcpu_events() {
  std::vector<std::string> names(kKvm.begin(), kKvm.end());
  names.insert(names.end(), kNotifications.begin(), kNotifications.end());
  names.insert(names.end(), kVcpuClues.begin(), kVcpuClues.end());
  return names;
}

std::vector<std::string> vm_events() {
  std::vector<std::string> names = vcpu_events();
  names.insert(names.end(), kRaisedInterrupts.begin(), kRaisedInterrupts.end());

  names.emplace_back("kvm:kvm_cpuid");
  return names;
}

void SessionConfig::validate() const {
  constexpr std::size_t kMostGuests = 1024;
  constexpr std::int64_t kShortestInterval = 10 * kNsPerMs;
  if (takes_no_vm())
    fail<UsageError>("name a VM with --guest, or take them all with --all; 'tsync-host list' shows them");
  if (guests.size() > kMostGuests) fail<UsageError>("at most {} guests can be recorded at once", kMostGuests);
  if (timeout_ns < 100 * kNsPerMs) fail<UsageError>("--timeout must be at least 100ms");
  if (sync_interval_ns != 0 && sync_interval_ns < kShortestInterval)
    fail<UsageError>("--tsync-interval must be 0 or at least 10 ms");

  bool triggers = flight.stall_ns.has_value();
  const auto examine = [&](const TraceSpec& spec) {
    tsync::validate(spec);
    triggers = triggers || !spec.trigger_events.empty() || !spec.trigger_markers.empty();
  };
  examine(host);
  for (const GuestConfig& guest : guests) {
    if (trim(guest.address).empty())
      fail<UsageError>("a guest's name is empty; 'tsync-host list' shows the VMs");
    examine(guest.spec);
    if (no_agent && codec::encode(guest.spec) != codec::encode(TraceSpec{}))
      fail<UsageError>("--no-agent traces nothing inside {}; put the host's flags before --guest",
                       guest.address);
  }
  if (triggers && !flight.enabled) fail<UsageError>("a trigger needs --flight-recorder; add that");
}

TraceSpec SessionConfig::host_spec() const {
  TraceSpec spec = with_common_events(*this, host);
  if (profile_rt || profile_io || is_full(*this)) put_first(kRaisedInterrupts, spec);
  if (profile_io || is_full(*this)) put_first(kNotifications, spec);
  if (is_full(*this)) {
    put_first(kVcpuClues, spec);

    put_first(kHostClues, spec);
  }
  if (!default_events) return spec;
  put_first(kKvm, spec);
  put_first(std::array{"cgroup:cgroup_attach_task"}, spec);
  spec.events.insert(spec.events.begin(),
                     {"kvm:kvm_cpuid", probe_filter(), true});  // marks the exits that we cause
  return spec;
}

TraceSpec SessionConfig::guest_spec(std::size_t index) const {
  TraceSpec spec = with_common_events(*this, guests[index].spec);
  if (profile_rt || is_full(*this)) put_first(kTimers, spec);
  if (is_full(*this)) put_first(kGuestClues, spec);
  return spec;
}

}  // namespace tsync
