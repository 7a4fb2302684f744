#include "host/session/settings.h"

#include <array>

#include "common/base/text.h"

namespace tsync {
namespace {

using Group = Setting::Group;
using Draft = ConfigDraft;
using Text = const std::string&;

template <class Integer>
Integer whole_number(std::string_view text, std::string_view what) {
  const auto number = parse_integer<Integer>(text);
  if (!number) fail<UsageError>("'{}' is not {}", text, what);
  return *number;
}

void add_events(Draft& draft, std::vector<EventChoice>& events, Text list) {
  const auto names = split(list, ", ");
  if (names.empty()) fail<UsageError>("it needs an event's name");
  for (const auto name : names) events.push_back({std::string(name)});
  draft.latest_events = std::span(events).last(names.size());
}

void add_filter(Draft& draft, Text filter) {
  if (draft.latest_events.empty()) fail<UsageError>("it filters the -e before it, and this machine has none");
  for (EventChoice& choice : draft.latest_events)
    choice.filter = choice.filter.empty() ? filter : fmt::format("({}) && ({})", choice.filter, filter);
}

void add_profiles(Draft& draft, Text list) {
  const auto names = split(list, ", ");
  if (names.empty()) fail<UsageError>("it needs a profile's name: rt, io or lean");
  for (const auto name : names) {
    if (name != "rt" && name != "io" && name != "lean")
      fail<UsageError>("'{}' is not a profile; use rt, io or lean", name);
    (name == "rt"   ? draft.config.profile_rt
     : name == "io" ? draft.config.profile_io
                    : draft.config.profile_lean) = true;
  }
}

void set_output(Draft& draft, Text path) {
  if (path.empty() || path.find('\0') != std::string::npos) fail<UsageError>("it needs a folder's name");
  draft.config.output = path;
}

void set_buffer(Draft& draft, Text size) {
  draft.machine->buffer_kb = static_cast<std::uint64_t>(parse_size(size, 1024)) / 1024;
  if (draft.machine->buffer_kb == 0) fail<UsageError>("a buffer needs at least 1 KiB");
}

constexpr auto kSettings = std::to_array<Setting>({
    {Group::kGeneral, "guests", "-g,-A,--guest", "G", "A VM's name, a CID, NAME=CID or NAME=unix:PATH; may be repeated",
     [](Draft& d, Text address) { d.turn_to(d.config.guests.emplace_back(GuestConfig{address}).spec); }, true},
    {Group::kGeneral, "all", "--all", nullptr, "Every VM here, with its agent where one answers",
     [](Draft& d, Text) { d.config.all = true; }},
    {Group::kGeneral, "no_agent", "--no-agent", nullptr, "Connect to no agent, and record the host's side alone",
     [](Draft& d, Text) { d.config.no_agent = true; }},
    {Group::kGeneral, "output", "-o,--output", "DIR", "The folder to create (default: by date and time)", set_output},
    {Group::kGeneral, "force", "--force", nullptr, "Replace a recording that is in that folder",
     [](Draft& d, Text) { d.config.force = true; }},
    {Group::kGeneral, "duration", "-d,--duration", "TIME", "Stop after this long",
     [](Draft& d, Text time) { d.config.duration_ns = parse_duration(time); }},
    {Group::kGeneral, "max_size", "-m,--max-size", "SIZE", "Stop at this much data, as in 500M; a bare number is KiB",
     [](Draft& d, Text size) { d.config.max_bytes = parse_size(size, 1024); }},
    {Group::kGeneral, "max_guest_size", "--max-guest-size", "SIZE", "Drop a guest that sends more than this (default 16G)",
     [](Draft& d, Text size) { d.config.max_guest_bytes = static_cast<std::uint64_t>(parse_size(size, 1024)); }},
    {Group::kGeneral, "profile", "--profile", "lean|rt|io", "lean: only scheduler, interrupt and the main KVM events; rt, io: add what 'analyze wakeups' or 'analyze io' needs", add_profiles, true},
    {Group::kGeneral, "no_default_events", "--no-default-events", nullptr, "Drop the default events, on every machine",
     [](Draft& d, Text) { d.config.default_events = false; }},
    {Group::kGeneral, "timeout", "--timeout", "TIME", "How long a silent agent is waited for while its VM runs (default 10s)",
     [](Draft& d, Text time) { d.config.timeout_ns = parse_duration(time); }},
    {Group::kGeneral, "port", "--port", "PORT", "The agents' vsock port (default 824)",
     [](Draft& d, Text port) { d.config.port = whole_number<std::uint32_t>(port, "a port"); }},
    {Group::kGeneral, "deferred_start", "--deferred-start", nullptr, "Get ready, and start tracing on SIGUSR2",
     [](Draft& d, Text) { d.config.deferred_start = true; }},

    {Group::kClocks, "clock", "-C,--clock", "CLOCK", "The trace clock (default: tsc2nsec, else mono_raw)",
     [](Draft& d, Text name) { d.config.clock = name; }},
    {Group::kClocks, "tsc2nsec", "--tsc2nsec", nullptr, "Convert a clock that counts TSC cycles to nanoseconds",
     [](Draft& d, Text) { d.config.tsc2nsec = true; }},
    {Group::kClocks, "sync", "--sync", "METHOD", "auto (the default), kvm, ptp-kvm, exit or ptp",
     [](Draft& d, Text name) { d.config.sync = parse_sync_mode(name); }},
    {Group::kClocks, "tsync_interval", "--tsync-interval", "MS", "Time between probes (default 1000); 0: start and end only",
     [](Draft& d, Text time) { d.config.sync_interval_ns = parse_duration(time, kNsPerMs); }},
    {Group::kClocks, "probe_cpus", "--probe-cpus", "LIST", "Probe only these guest CPUs, as in 0-1,4",
     [](Draft& d, Text list) { d.config.probe_cpus = parse_cpu_list(list); }},

    {Group::kMachine, "events", "-e,--event", "EVENT", "SYSTEM, EVENT or SYSTEM:EVENT, with wildcards, or all",
     [](Draft& d, Text list) { add_events(d, d.machine->events, list); }, true},
    {Group::kMachine, "filter", "-f,--filter", "FILTER", "A kernel filter for the event before it, as in 'prio < 100'", add_filter},
    {Group::kMachine, "tracer", "-p,--tracer", "TRACER", "function or function_graph",
     [](Draft& d, Text name) { d.machine->tracer = name; }},
    {Group::kMachine, "functions", "-l,--function", "FUNC", "Limit the tracer to these functions; takes wildcards",
     [](Draft& d, Text list) {
       for (const auto name : split(list, ", ")) d.machine->functions.emplace_back(name);
     }, true},
    {Group::kMachine, "kernel_stacks", "-T,--kernel-stacks", nullptr, "A kernel stack after each event",
     [](Draft& d, Text) { d.machine->kernel_stacks = true; }},
    {Group::kMachine, "user_stacks", "--user-stacks", nullptr, "A user stack after each event",
     [](Draft& d, Text) { d.machine->user_stacks = true; }},
    {Group::kMachine, "buffer_size", "-b,--buffer-size", "KB", "The ring buffer of each CPU, in KiB or as in 16M", set_buffer},
    {Group::kMachine, "cpu_mask", "-M,--cpu-mask", "CPUMASK", "Trace only these CPUs, as a hexadecimal mask",
     [](Draft& d, Text mask) { d.machine->cpus = mask == "-1" ? CpuList{} : parse_cpu_mask(mask); }},
    {Group::kMachine, "pids", "-P,--pid", "PID", "Trace only these threads",
     [](Draft& d, Text list) {
       for (const auto word : split(list, ", ")) d.machine->pids.push_back(whole_number<std::int32_t>(word, "a pid"));
     }, true},
    {Group::kMachine, "markers", "--markers", nullptr, "Record trace_marker, borrowing the top buffer before Linux 6.17",
     [](Draft& d, Text) { d.machine->markers = true; }},
    {Group::kMachine, "trigger_events", "--trigger-event", "EVENT", "Make the flight recorder save on this event; takes -f",
     [](Draft& d, Text list) { add_events(d, d.machine->trigger_events, list); }, true},
    {Group::kMachine, "trigger_markers", "--trigger-marker", "TEXT", "Make it save on a marker with this text; implies --markers",
     [](Draft& d, Text text) { d.machine->trigger_markers.push_back(text); }, true},

    {Group::kFlight, "flight_recorder", "--flight-recorder", nullptr, "Keep only the latest events; save on SIGUSR1 or a trigger",
     [](Draft& d, Text) { d.config.flight.enabled = true; }},
    {Group::kFlight, "trigger_stall", "--trigger-stall", "TIME", "Save when a vCPU waits longer than this for a CPU",
     [](Draft& d, Text time) { d.config.flight.stall_ns = parse_duration(time); }},
    {Group::kFlight, "post_trigger", "--post-trigger", "TIME", "How long a save goes on after its trigger or stall (default 500ms)",
     [](Draft& d, Text time) { d.config.flight.post_trigger_ns = parse_duration(time); }},
    {Group::kFlight, "saves", "--saves", "N", "Stop after this many saves (default 10); 0: never",
     [](Draft& d, Text count) { d.config.flight.saves = whole_number<std::size_t>(count, "a count"); }},
});

}  // namespace

std::span<const Setting> all_settings() { return kSettings; }

}  // namespace tsync
