#pragma once

// The prose of --help.
namespace tsync::help {

inline constexpr const char* kProgram =
    R"(tsync-host: records a KVM host's and its guests' kernel traces, and reads them as one
timeline in host time, with an error bound on every guest event.
)";

inline constexpr const char* kProgramFooter = R"(
Example:
  tsync-host top
  tsync-host record --guest vm1 -o rec -d 10s
  tsync-host why rec

INPUT is a recording's folder, or trace.dat files in any order, ours or trace-cmd's.
TIME is 500ms, 2s or 1.5m; a bare number is seconds.
Results go to standard output; progress and logs go to standard error.
Status: 0 done, 1 failed, 2 wrong usage, 3 a recording was kept but is incomplete,
4 a stall passed --fail-over.
'tsync-host COMMAND --help' describes each command.)";

inline constexpr const char* kKeyFooter = R"(
A guest serves only the hosts whose keys it has. In the guest, run:
  sudo tsync-guest --add-host-key KEY
The private half is /etc/tsync/host.key, or the file that $TSYNC_HOST_KEY_FILE names.)";

inline constexpr const char* kRecordFooter = R"(
Recording ends when the COMMAND after -- does, when -d has passed, or on Ctrl-C.
It needs root and, in each --guest, a tsync-guest that has this host's key. With
--no-agent, and for the VMs of --all where none answers, it records the host's side alone.

The flags under 'What to trace' are for the host before the first --guest, and after
that for the latest --guest. They add to the defaults, which are all that 'why' needs.

A flight recorder writes nothing until SIGUSR1 or a trigger, then saves what the ring buffers
hold, and all that follows until the stall is over, as DIR/save-1, DIR/save-2 and so on.
-b decides how far back a save reaches.

Sync methods:
  auto     all of the below that work, tightened by when each vCPU ran
  kvm      KVM's own TSC offset, from debugfs; exact, for TSC clocks only
  ptp-kvm  the host's clock, read through the guest's ptp_kvm module
  exit     CPUID exits that the agent makes and the host's trace shows; x86 only
  ptp      timed messages over vsock; needs nothing, and has the widest bound

Examples:
  tsync-host record --guest vm1 -d 10s
  tsync-host record -e block --guest vm1 -e block -T -o disk -- ./benchmark
  tsync-host record --guest db=7 -p function_graph -l vfs_read --guest web
  tsync-host record --guest vm1 --flight-recorder --trigger-stall 50ms -o stalls)";

inline constexpr const char* kTopFooter = R"(
Times are in % of one CPU. RUN: on a CPU. STOLEN: ready to run, while something else did.
THROT: held by a CPU quota. BLOCK: asleep without having halted. STALL is the longest of
the last minute. A cause appears a few seconds after a trip, once events have shown it.

Keys: arrows choose a VM, Enter opens its vCPUs, s saves its latest stall, r records it
for 5 s, q quits. The screen lists the keys that sort. With --json or --iterations, or
without a terminal, it prints each interval instead.)";

inline constexpr const char* kWatchFooter = R"(
It reads every VM's counters, and keeps the scheduler's events in a ring. After a trip it
also records that VM's exits, and asks its agent, for some seconds. An episode ends after
5 s of calm, and becomes an incident only if the events confirm it: a recording with its
why.json, and a line of JSON on standard output.

To run it as a service, with flags in /etc/tsync/watch.conf:
  systemctl enable --now tsync-watch)";

inline constexpr const char* kCompareFooter = R"(
Sums are scaled to each recording's length. --fail-over judges AFTER.)";

inline constexpr const char* kSelectionFooter = R"(
WHEN is a time as report prints it (20.75), a time after the first event (+1.5s), or a
wall-clock time from a log (14:03:22.5, 2026-03-01T14:03:22Z, 'Mar  1 14:03:22', @1772373802).
Without a zone it is local time. With one guest selected it is on that guest's clock, and so is a line
of its dmesg ('[   13.952540]'). Lists take commas, and the flags may be repeated.)";

inline constexpr const char* kWhyFooter = R"(
Each finding has its cause, its culprit, when it was worst, and what to try. A cause is stated only
where the events show it; what they do not is 'unknown'. --machine also hides the other tenants.

Examples:
  tsync-host why rec
  tsync-host why rec --guest vm1 --task postgres
  tsync-host why rec --guest vm1 --at '[ 8132.4] watchdog: BUG: soft lockup'
)";

inline constexpr const char* kCheckFooter = R"(
A guest event can happen only between a kvm_entry and the next kvm_exit of its vCPU.
The verdict is ok, violated (status 1) or, with too little to go on, inconclusive.)";

inline constexpr const char* kResyncFooter = R"(
It fits the map anew to the probes in tsync.json, if there are any, and looks for the one that puts
every guest event inside a run of its vCPU. With no probes, it refuses if there is none, or more than
one. The input stays untouched.)";

}  // namespace tsync::help
