#include "common/base/text.h"
#include "common/base/units.h"
#include "host/cli/commands.h"
#include "host/cli/json.h"
#include "host/cli/reading.h"
#include "host/cli/table.h"
#include "host/render/registry.h"
#include "host/timeline/census.h"
#include "host/timeline/hosted_vms.h"
#include "host/timeline/own_clock.h"
#include "host/timeline/time_text.h"

namespace tsync {
namespace {

OwnClock wall_clock_of(const Machine& machine) { return {machine, OwnClock::Kind::kWall}; }

// How far a guest's wall clock was ahead of the host's, at its first event.
std::optional<std::int64_t> wall_skew(const Recording& recording, const Machine& machine, HostTime when) {
  if (recording.host() == nullptr || machine.as_guest() == nullptr) return std::nullopt;
  const auto own = wall_clock_of(machine).reading_at(when);
  const auto hosts = wall_clock_of(*recording.host()).reading_at(when);
  return own && hosts ? std::optional(saturate(Wide{*own} - *hosts)) : std::nullopt;
}

std::string loss_advice(const MachineFile& file) {
  if (file.annex().slow_disk)
    return "events were dropped as the host's disk was too slow; choose a faster one with -o";
  if (file.annex().spec.hold)
    return "older events were overwritten; with a larger -b, a save reaches further back";
  return "the kernel dropped events; record fewer, or raise -b";
}

std::vector<std::string> notes_of(const Recording& recording, const Machine& machine,
                                  const Census::Counts& counts) {
  constexpr std::int64_t kSkewWorthTelling = 100 * kNsPerMs;
  std::vector<std::string> notes;
  const auto add = [&](const std::string& note) {
    if (!note.empty() && !contains(notes, note)) notes.push_back(note);
  };
  for (const MachineFile* file : machine.files) {
    for (const std::string& note : file->annex().notes) add(note);
    if (const Guest* guest = machine.as_guest()) add(guest->part_of(*file).mismatch);
    if (!file->annex().trigger.empty()) add("a flight recorder saved this after " + file->annex().trigger);
    if (file->annex().reach_ns > 0)
      add(fmt::format("it is whole for {} before the trigger", format_duration(file->annex().reach_ns)));
    if (counts.gaps > 0 && file->damage().empty() && !file->trace().cut_short()) add(loss_advice(*file));
  }
  if (machine.files[0]->has_bounds() && counts.bounds.count() < counts.events)
    add(fmt::format("{} events have no bound, as no probe of their vCPU vouches for them",
                    format_count(counts.events - counts.bounds.count())));
  if (const auto skew = wall_skew(recording, machine, counts.first);
      counts.events > 0 && std::abs(skew.value_or(0)) >= kSkewWorthTelling)
    add(fmt::format("its wall clock is {} {} the host's", format_duration(std::abs(*skew)),
                    *skew < 0 ? "behind" : "ahead of"));
  for (const OwnClock::Step& step : wall_clock_of(machine).steps()) {
    add(fmt::format("its wall clock stepped {} by {} between {} and {}",
                    step.ns < 0 ? "back, or stood still," : "forward", format_duration(std::abs(step.ns)),
                    describe_instant(step.within.first, recording.unit()),
                    describe_instant(step.within.last, recording.unit())));
  }
  return notes;
}

Json machine_json(const Recording& recording, const Machine& machine, const Census::Counts& counts) {
  const MachineFile& file = *machine.files[0];
  const auto cut_off = std::find_if(machine.files.begin(), machine.files.end(),
                                    [](auto* each) { return !each->annex().incomplete.empty(); });
  Json json = {{"name", machine.name},
               {"file", file.path()},
               {"file_version", file.trace().version()},
               {"uname", text_or_null(file.header().uname)},
               {"cpus", machine.cpu_count()},
               {"long_size", file.header().layout.long_size},
               {"clock", text_or_null(file.header().clock)},
               {"events", counts.events},
               {"lost_events", counts.lost + counts.unmarked},
               {"gaps", counts.gaps},
               {"first_ts", counts.first <= counts.last ? Json(counts.first.count) : Json()},
               {"last_ts", counts.first <= counts.last ? Json(counts.last.count) : Json()},
               {"incomplete", cut_off != machine.files.end() ? Json((*cut_off)->annex().incomplete) : Json()},
               {"notes", notes_of(recording, machine, counts)},
               {"event_counts", counts.by_event()},
               {"lost_at_unknown_places", counts.unmarked},
               {"wall_steps", Json::array()}};
  for (const MachineFile* each : machine.files) json["files"].push_back(each->path());
  for (const OwnClock::Step& step : wall_clock_of(machine).steps())
    json["wall_steps"].push_back(
        {{"from", step.within.first.count}, {"to", step.within.last.count}, {"ns", step.ns}});
  if (const Guest* guest = machine.as_guest()) {
    const auto skew = counts.events > 0 ? wall_skew(recording, machine, counts.first) : std::nullopt;
    json["vcpu_threads"] = as_numbers(guest->parts.back().threads);
    json["method"] = file.sync_method();
    json["bound_ns"] = bound_json(&counts.bounds);
    json["wall_skew_ns"] = skew ? Json(*skew) : Json();
  }
  return json;
}

// Inverted if there are no events.
TimeSpan counted_span(const Recording& recording, const Census& census) {
  TimeSpan span{HostTime::max(), HostTime::min()};
  for (const Machine* machine : recording.machines())
    span = {std::min(span.first, census.of(*machine).first), std::max(span.last, census.of(*machine).last)};
  return span;
}

void print_as_json(const Recording& recording, const Census& census) {
  const HostTime first = std::min(counted_span(recording, census).first, HostTime{kMaxStamp / 2});
  const auto wall = wall_clock_of(*recording.machines()[0]).reading_at(first);
  Json json = {{"unit", recording.unit().is_nanosecond() ? "ns" : "cycles"},
               {"wall_offset_ns", wall ? Json(saturate(Wide{*wall} - first.count)) : Json()},
               {"notes", recording.notes()}};
  for (const Machine* machine : recording.machines())
    json["machines"].push_back(machine_json(recording, *machine, census.of(*machine)));
  print_json(json);
}

void print_span(const Recording& recording, const Census& census) {
  const TimeSpan span = counted_span(recording, census);
  if (span.first > span.last) return print_line("No events.");
  const TimeUnit unit = recording.unit();
  const auto wall = wall_clock_of(*recording.machines()[0]).reading_at(span.first);
  print_line(fmt::format("{}, from {} to {}{}", describe_length(span.length(), unit),
                         format_time(span.first, unit, 6), format_time(span.last, unit, 6),
                         wall ? ", starting " + format_wall_clock(*wall, 0) : ""));
  if (!unit.is_nanosecond()) print_line("Times are bare cycles; --ts2secs HZ gives them a rate.");
}

void print_machines(const Recording& recording, const Census& census) {
  print_span(recording, census);
  Table table({"MACHINE", ">CPUS", "CLOCK", ">EVENTS", ">LOST", "SYNC", "BOUND"});
  for (const Machine* machine : recording.machines()) {
    const Census::Counts& counts = census.of(*machine);
    const MachineFile& file = *machine->files[0];
    const bool is_guest = machine->as_guest() != nullptr;
    table.add({machine->name, std::to_string(machine->cpu_count()),
               file.header().clock.empty() ? "unnamed" : file.header().clock, format_count(counts.events),
               counts.describe_losses(), is_guest ? file.sync_method() : "",
               is_guest ? describe_bound(&counts.bounds, recording.unit()) : ""});
  }
  table.print();
  for (const Machine* machine : recording.machines()) {
    const Census::Counts& counts = census.of(*machine);
    for (const std::string& note : notes_of(recording, *machine, counts))
      print_line(machine->name + ": " + note);
    for (const MachineFile* file : machine->files) {
      if (file->annex().incomplete.empty()) continue;
      print_line(fmt::format(
          "{}: missing {}: {}", machine->name,
          counts.events > 0 ? "after " + format_time(span_of(*file).last, recording.unit(), 6) : "altogether",
          file->annex().incomplete));
    }
  }
}

}  // namespace

int info_command(const InputOptions& input, bool list_events) {
  InputOptions opening = input;
  opening.find_threads = false;
  return with_recording(opening, [&](const Recording& recording) {
    const Census census = Census::take(recording);
    if (input.json) {
      print_as_json(recording, census);
      return kDone;
    }
    print_machines(recording, census);
    if (!list_events) return kDone;
    Table table({"MACHINE", "EVENT", ">COUNT"});
    for (const Machine* machine : recording.machines()) {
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
    const AnalysisKind& kind = analysis_named("why");
    const bool can_tell = kind.lack_in(recording).empty();
    Census census(recording);
    Findings findings;
    if (can_tell) {  // one pass serves both
      Model model(recording);
      const AnalysisKind::Started why = kind.start(model, {.top = 1});
      model.run({why.observer.get()},
                [&](Timeline& timeline, const auto& take) { census.read(recording, timeline, take); });
      findings = why.render().findings;
    }
    print_machines(recording, can_tell ? census : Census::take(recording));
    print_line();
    print_line(fmt::format("Next: tsync-host {1} {0}, or tsync-host export {0} -o page.html",
                           shell_word(folder), can_tell ? "why" : "report"));
    if (!can_tell) return kDone;

    print_line();
    print_line(findings.cases.empty() ? findings.headline : findings.cases[0].text);
    return kDone;
  });
}

}  // namespace tsync
