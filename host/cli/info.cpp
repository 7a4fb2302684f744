#include "common/base/text.h"
#include "host/analysis/analysis.h"
#include "host/cli/json.h"
#include "host/cli/reading.h"
#include "host/cli/table.h"
#include "host/timeline/census.h"
#include "host/timeline/time_text.h"

namespace tsync {
namespace {

std::vector<std::string> notes_of(const Machine& machine, const Census::Counts& counts) {
  std::vector<std::string> notes =
      machine.header().annex ? machine.header().annex->notes : std::vector<std::string>{};
  if (!machine.mismatch.empty()) notes.push_back(machine.mismatch);
  if (machine.has_bounds() && counts.bounds.count() < counts.events) {
    notes.push_back(fmt::format("{} events have no bound, as no probe of their vCPU vouches for them",
                                format_count(counts.events - counts.bounds.count())));
  }
  const auto& annex = machine.header().annex;
  if (annex && !annex->trigger.empty()) notes.push_back("a flight recorder saved this after " + annex->trigger);
  if (counts.gaps > 0) {
    notes.emplace_back(annex && annex->spec.hold
                           ? "older events were overwritten; with a larger -b, a save reaches further back"
                           : "the kernel dropped events; record fewer, or raise -b");
  }
  return notes;
}

Json machine_json(const Machine& machine, const Census::Counts& counts) {
  const TraceHeader& header = machine.header();
  Json json = {{"name", machine.name},
               {"file", machine.file().file().name()},
               {"file_version", machine.file().version()},
               {"uname", text_or_null(header.uname)},
               {"cpus", header.cpu_count},
               {"long_size", header.layout.long_size},
               {"clock", text_or_null(header.clock)},
               {"events", counts.events},
               {"lost_events", counts.lost},
               {"gaps", counts.gaps},
               {"first_ts", counts.events > 0 ? Json(counts.first) : Json()},
               {"last_ts", counts.events > 0 ? Json(counts.last) : Json()},
               {"incomplete", text_or_null(header.annex ? header.annex->incomplete : "")},
               {"notes", notes_of(machine, counts)},
               {"event_counts", counts.by_event()}};
  if (!machine.is_host) {
    json["vcpu_threads"] = machine.vcpu_threads;
    json["method"] = machine.sync_method();
    json["bound_ns"] = bound_json(&counts.bounds);
  }
  return json;
}

void print_as_json(const Recording& recording, const Census& census) {
  const auto wall = recording.wall_offset_ns();
  Json json = {{"unit", recording.in_nanoseconds() ? "ns" : "cycles"},
               {"wall_offset_ns", wall ? Json(*wall) : Json()}};
  for (const auto& machine : recording.machines())
    json["machines"].push_back(machine_json(*machine, census.of(*machine)));
  print_json(json);
}

void print_span(const Recording& recording, const Census& census) {
  std::int64_t first = INT64_MAX;
  std::int64_t last = INT64_MIN;
  for (const auto& machine : recording.machines()) {
    first = std::min(first, census.of(*machine).first);
    last = std::max(last, census.of(*machine).last);
  }
  if (first > last) return print_line("No events.");
  const auto wall = recording.wall_offset_ns();
  print_line(fmt::format(
      "{}, from {} to {}{}", describe_length(recording, saturate(Wide{last} - first)),
      format_time(first, recording, 6), format_time(last, recording, 6),
      wall ? ", starting " + format_wall_clock(saturate(Wide{first} + *wall)).substr(0, 19) + "Z" : ""));
  if (!recording.in_nanoseconds()) print_line("Times are bare cycles; --ts2secs HZ gives them a rate.");
}

void print_machines(const Recording& recording, const Census& census) {
  print_span(recording, census);
  Table table({"MACHINE", ">CPUS", "CLOCK", ">EVENTS", ">LOST", "SYNC", "BOUND"});
  for (const auto& machine : recording.machines()) {
    const Census::Counts& counts = census.of(*machine);
    const std::string& clock = machine->header().clock;
    table.add({machine->name, std::to_string(machine->header().cpu_count), clock.empty() ? "unnamed" : clock,
               format_count(counts.events), counts.describe_losses(),
               machine->is_host ? "" : machine->sync_method(),
               machine->is_host ? "" : describe_bound(recording, &counts.bounds)});
  }
  table.print();
  for (const auto& machine : recording.machines()) {
    const Census::Counts& counts = census.of(*machine);
    for (const std::string& note : notes_of(*machine, counts)) print_line(machine->name + ": " + note);
    if (machine->header().annex && !machine->header().annex->incomplete.empty()) {
      print_line(
          fmt::format("{}: missing {}: {}", machine->name,
                      counts.events > 0 ? "after " + format_time(counts.last, recording, 6) : "altogether",
                      machine->header().annex->incomplete));
    }
  }
}

}  // namespace

int info_command(const InputOptions& input, bool list_events) {
  return with_recording(input, [&](const Recording& recording) {
    const Census census = Census::take(recording);
    if (input.json) {
      print_as_json(recording, census);
      return kDone;
    }
    print_machines(recording, census);
    if (!list_events) return kDone;
    Table table({"MACHINE", "EVENT", ">COUNT"});
    for (const auto& machine : recording.machines()) {
      for (const auto& [name, count] : census.of(*machine).by_event())
        table.add({machine->name, name, format_count(count)});
    }
    print_line();
    table.print();
    return kDone;
  });
}

int print_summary(const std::string& folder, bool json) {
  if (json) return info_command({.paths = {folder}, .json = true}, false);
  return with_recording({.paths = {folder}}, [&](const Recording& recording) {
    print_machines(recording, Census::take(recording));
    print_line();
    const std::vector<std::string> findings = top_findings(recording);
    print_line(fmt::format("Next: tsync-host {1} {0}, or tsync-host export {0} -o page.html",
                           shell_word(folder), findings.empty() ? "report" : "analyze stalls"));
    if (!findings.empty()) print_line();
    for (const std::string& finding : findings) print_line(finding);
    return kDone;
  });
}

}  // namespace tsync
