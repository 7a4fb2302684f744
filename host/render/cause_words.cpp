#include "host/render/cause_words.h"

#include <fmt/format.h>

#include "common/base/text.h"
#include "common/base/units.h"
#include "host/render/phrases.h"

namespace tsync {
namespace {

using why::Cause;

// A row with no kind serves the cause's other kinds. describe_cause() has the names in braces.
struct Wording {
  Cause cause;
  std::string_view kind;
  const char* what;
  const char* advice;
};

constexpr const char* kRecordInFull = "Record again with the default events, on a kernel that allows kprobes.";
constexpr const char* kRecordStacks =
    "Record again with '-e sched_switch -T' before --guest, which shows where it slept.";
constexpr const char* kSpreadOut =
    "Give the VM's own threads more host CPUs; 'tsync-host doctor' names vCPUs that are pinned to one.";
constexpr const char* kGiveMemory = "Give the host more free memory, or keep the VM's memory out of swap.";

constexpr auto kWordings = std::to_array<Wording>({
    {Cause::kHostCpu, "", "{culprit}{others} held {taken} while vCPU {vcpu} was ready to run{demand}",
     "Keep {culprit} off the VM's CPUs, or lower its CPU weight or priority."},
    {Cause::kHostIrq, "", "the host handled {culprit} on vCPU {vcpu}'s CPU",
     "Steer that interrupt to other CPUs, in /proc/irq or with irqbalance, or look at its device."},
    {Cause::kCpuQuota, "counted",
     "{cgroup} ran out of its CPU quota{limit}: its counter rose, and host CPU {cpu} sat idle while vCPU "
     "{vcpu} waited",
     "Raise or remove the limit: cpu.max, CPUQuota=, or libvirt's <quota>."},
    {Cause::kCpuQuota, "", "{cgroup} ran out of its CPU quota{limit}, and the kernel throttled it",
     "Raise or remove the limit: cpu.max, CPUQuota=, or libvirt's <quota>."},
    {Cause::kRtThrottle, "deadline_server",
     "vCPU {vcpu}'s thread is real-time, and the host's deadline server gave host CPU {cpu} to ordinary tasks",
     "Keep ordinary tasks off that CPU, or lower /sys/kernel/debug/sched/fair_server/cpu{cpu}/runtime."},
    {Cause::kRtThrottle, "",
     "vCPU {vcpu}'s thread is real-time, and the host's limit on such tasks took it off host CPU {cpu}",
     "Isolate that CPU and set kernel.sched_rt_runtime_us to -1, or make the thread an ordinary one."},
    {Cause::kHostMemory, "memory.high",
     "the VM's cgroup was over memory.high, and the host reclaimed its memory{others}",
     "Raise memory.high, or MemoryHigh=, above the VM's size."},
    {Cause::kHostMemory, "swap_in", "the host read the VM's memory back from swap{others}", kGiveMemory},
    {Cause::kHostMemory, "reclaim",
     "the host had to reclaim memory before it could give vCPU {vcpu} a page{others}",
     "Give the host more free memory, or raise the VM's memory.max."},
    {Cause::kHostMemory, "compaction", "the host compacted memory to give vCPU {vcpu} a huge page{others}",
     "Reserve huge pages for the VM, or set transparent_hugepage/defrag to defer."},
    {Cause::kHostMemory, "numa_balancing",
     "the host's NUMA balancing took the VM's pages away to sample or move them{others}",
     "Bind the VM's memory to a node, or set kernel.numa_balancing to 0."},
    {Cause::kHostMemory, "page_migration",
     "vCPU {vcpu} waited for pages that the host was moving, for compaction or NUMA balancing{others}",
     "Reserve huge pages for the VM, or turn off proactive compaction and NUMA balancing."},
    {Cause::kHostMemory, "copy_on_write",
     "the host copied shared pages that the VM wrote to, as it must after KSM has merged them{others}",
     "If KSM is on, exempt this VM: mem-merge=off, or libvirt's <nosharepages>."},
    {Cause::kHostMemory, "first_touch",
     "the VM touched memory for the first time, and the host had to provide it{others}",
     "Preallocate the VM's memory, as with -mem-prealloc."},
    {Cause::kHostMemory, "dirty_logging",
     "the host logged the VM's writes to memory, as for a migration or a snapshot{others}",
     "It ends when that does; run it at a quieter time."},
    {Cause::kHostMemory, "",
     "vCPU {vcpu} waited for the host to handle its page faults{code}, of a kind that the events do not show",
     "Look at the host's swap, free memory and page migration at that time. The default events tell most kinds "
     "apart."},
    {Cause::kVmm, "busy", "the VMM worked in vCPU {vcpu}'s thread{place}",
     "Find the device in QEMU's 'info mtree', and use a virtio one, or a faster back end."},
    {Cause::kVmm, "", "vCPU {vcpu} waited in the VMM{place}{code}{behind}",
     "Look at what the VMM was doing then: a monitor command, or a device's back end such as a file, pipe or "
     "socket."},
    {Cause::kPaused, "signal", "its VMM was stopped by a signal or a debugger",
     "Find who sent SIGSTOP to the VMM, or attached to it."},
    {Cause::kPaused, "freezer", "its cgroup was frozen",
     "Find who froze it, as 'systemctl freeze' and 'docker pause' do."},
    {Cause::kPaused, "", "the VMM paused the whole VM; the guest's own clock may not show it",
     "Look in the VMM's or libvirt's log for a suspend, a snapshot, a migration, or a disk that was full."},
    {Cause::kExitStorm, "split_lock", "the host throttled vCPU {vcpu} for split locks{task}",
     "Fix that program's unaligned atomic access, or set kernel.split_lock_mitigate to 0."},
    {Cause::kExitStorm, "halts", "vCPU {vcpu} halted and was woken at once{rate}, which burns its host CPU",
     "Lower kvm.halt_poll_ns, or find what wakes the guest so often."},
    {Cause::kExitStorm, "", "vCPU {vcpu} left the guest{rate} for {reason}{place}{task}",
     "Make the guest do that less often, or give it a virtio device for the job; 'tsync-host analyze exits' "
     "names the code."},
    {Cause::kSiblingVcpu, "ipi", "vCPU {vcpu} waited for vCPU {sibling} to answer an IPI", ""},
    {Cause::kSiblingVcpu, "spinlock", "vCPU {vcpu} waited for a spinlock that vCPU {sibling} then released",
     ""},
    {Cause::kSiblingVcpu, "", "it waited for a task on vCPU {sibling}", ""},
    {Cause::kHelperThread, "",
     "{culprit} held host CPU {cpu} while {through}, which serves its {device}, was ready to run",
     "Keep {culprit} off that thread's CPUs, or give the thread more of them."},
    {Cause::kDisk, "vmm", "its requests to {device} waited in the VMM, with none of them at a host disk",
     "Look at the VMM's I/O throttling, and at its back end if that is on the network."},
    {Cause::kDisk, "host_block", "its requests to {device} waited in the host's block layer",
     "Look at the host's disk, and at who else uses it."},
    {Cause::kDisk, "never_completed", "a request to {device} had not completed when the trace ended",
     "Look at the VMM's log, and at the disk's back end."},
    {Cause::kDisk, "", "its requests to {device} were slow, and the events do not prove where",
     "Look at the VMM's I/O throttling, and at the host's disk or storage."},
    {Cause::kGuestCpu, "", "{culprit} held vCPU {vcpu} inside the guest; the host was not at fault",
     "In the guest, lower the priority of {culprit}, or move it to another CPU."},
    {Cause::kGuestIrqsOff, "",
     "the guest ran with interrupts off on vCPU {vcpu}{task}{code}; the host was not at fault",
     "Look at that code in the guest's kernel, or the driver that it belongs to."},
    {Cause::kUnknown, "quota_or_task",
     "vCPU {vcpu} was ready to run while other tasks held host CPU {cpu}, but its cgroup was also throttled at "
     "times",
     kRecordInFull},
    {Cause::kUnknown, "idle_cpu", "vCPU {vcpu} was ready to run while host CPU {cpu} sat idle", kRecordInFull},
    {Cause::kUnknown, "slow_to_run", "vCPU {vcpu} was ready to run, and no host CPU took it up",
     "Record again with '-e power -e ipi' before --guest."},
    {Cause::kUnknown, "pause_or_lock", "vCPU {vcpu} was called out to the VMM, and slept there", kRecordInFull},
    {Cause::kUnknown, "helper_waited", "{through}, which serves its {device}, was ready to run and did not",
     "Remove the VM's CPU quota, if it has one, and record again."},
    {Cause::kUnknown, "stuck_from_start", "vCPU {vcpu} was stuck before the recording began{code}",
     "Leave a flight recorder running, which sees a stall begin."},
    {Cause::kUnknown, "kernel_or_vmm", "vCPU {vcpu} stayed out of the guest without having halted{after}{code}",
     kRecordInFull},
    {Cause::kUnknown, "spinlock",
     "vCPU {vcpu} spun for a lock with interrupts off, and no event names its holder",
     "Let the guest use paravirtual spinlocks, whose release KVM sees."},
    {Cause::kUnknown, "late_timer",
     "vCPU {vcpu} was halted, and the host did not wake it when its timer was due",
     "Record again with '-e timer' before --guest."},
    {Cause::kUnknown, "asleep_in_kernel", "vCPU {vcpu} slept in the host's kernel after {reason}",
     kRecordStacks},
    {Cause::kUnknown, "", "the host's kernel took long over vCPU {vcpu}'s exit for {reason}",
     "Record again with '-p function -l \"kvm_*\"' before --guest."},
});

std::string with(const char* form, const auto& value) {
  return value ? fmt::format(fmt::runtime(form), *value) : "";
}

std::string place_words(const why::Place& place) {
  constexpr std::array kForms = {"", " at port {:#x}", " at address {:#x}", " at MSR {:#x}", ""};
  return fmt::format(fmt::runtime(kForms[raw(place.kind)]), place.number);
}

}  // namespace

std::string describe_memory_work(std::string_view kind) {
  std::string words(kind);
  std::replace(words.begin(), words.end(), '_', ' ');
  return words;
}

CauseWords describe_cause(const why::Detail& detail, const std::string& guest, std::uint32_t sibling) {
  const Wording& wording = *std::find_if(kWordings.begin(), kWordings.end(), [&](const Wording& each) {
    return each.cause == detail.cause && (each.kind == detail.kind || each.kind.empty());
  });
  std::optional<std::string> culprit;
  if (detail.culprit) culprit = name_of(detail.culprit->task) + with(" ({})", detail.culprit->unit);
  const std::string through = detail.through ? name_of(*detail.through) : "";
  const std::string listed = join(detail.others, ", ");
  const auto fill = [&](const char* form) {
    using fmt::arg;
    return printable(fmt::format(
        fmt::runtime(form), arg("vcpu", detail.vcpu), arg("cpu", detail.cpu), arg("sibling", sibling),
        arg("through", through), arg("culprit", culprit.value_or("an unknown task")),
        arg("task", with(", in {}", culprit)), arg("behind", with(", behind {}", culprit)),
        arg("others", listed.empty()                       ? ""
                      : detail.cause == Cause::kHostMemory ? " (also " + describe_memory_work(listed) + ")"
                                                           : ", with " + listed + ","),
        arg("taken", through.empty() ? fmt::format("host CPU {}", detail.cpu)
                                     : "a host CPU, so that the VM's threads had to share another,"),
        arg("demand", with("; it was {} whose demand rose", detail.demand_rose)),
        arg("place", place_words(detail.place)),
        arg("cgroup", detail.cgroup ? "the cgroup " + *detail.cgroup : "its cgroup"),
        arg("limit", detail.quota_us
                         ? fmt::format(" of {} in every {}",
                                       format_duration(saturate(Wide{*detail.quota_us} * kNsPerUs)),
                                       format_duration(saturate(Wide{*detail.period_us} * kNsPerUs)))
                         : ""),
        arg("rate", detail.per_second
                        ? fmt::format(" {} times a second",
                                      format_count(static_cast<std::uint64_t>(*detail.per_second)))
                        : ""),
        arg("reason", describe_exit(detail.reason.value_or(""))),
        arg("after", detail.reason && describe_exit(*detail.reason) != describe_exit({})
                         ? ", after " + describe_exit(*detail.reason)
                         : ""),
        arg("code", with(", at {}", detail.code)),
        arg("device",
            detail.place.kind == why::Place::Kind::kDisk ? "disk " + detail.disk() : "network or vsock")));
  };
  const bool is_own_thread =
      detail.cause == Cause::kHostCpu && detail.culprit && detail.culprit->task.vm == guest;
  const bool inside = detail.cause == Cause::kSiblingVcpu || detail.cause == Cause::kGuestCpu ||
                      detail.cause == Cause::kGuestIrqsOff ||
                      (detail.cause == Cause::kExitStorm && detail.kind.empty());
  return {inside ? guest : "host", fill(wording.what), fill(is_own_thread ? kSpreadOut : wording.advice)};
}

}  // namespace tsync
