#include "host/export/page_caveats.h"

#include "common/base/text.h"
#include "common/base/units.h"
#include "host/sync/check.h"
#include "host/timeline/time_text.h"
#include "host/timeline/timeline.h"

namespace tsync {
namespace {

using Lines = std::vector<std::string>;

std::string some_of(Lines names) {
  constexpr std::size_t kMostNamed = 6;
  const std::size_t count = names.size();
  names.resize(std::min(count, kMostNamed));
  return join(names, ", ") + (count > kMostNamed ? fmt::format(" and {} more", count - kMostNamed) : "");
}

void add_banner(Json& page, const char* mood, const std::string& title, const std::string& text) {
  page["banners"].push_back({{"mood", mood}, {"title", printable(title)}, {"text", printable(text)}});
}

void add_about(Json& page, const char* title, Lines lines) {
  for (std::string& line : lines) line = printable(line);
  page["about"].push_back({{"title", title}, {"lines", lines}});
}

void add_sync(const Model& model, TimeSpan range, Json& page) {
  constexpr const char* kConsequence =
      "The guest's rows may be drawn at the wrong time, and any guest task that is named may be the wrong one. "
      "The host's rows do not rest on this.";
  if (model.recording().guests().empty())
    return add_about(page, "Clock sync", {"There is no trace from inside a guest to line up."});
  Lines lines, violated, unbounded, unchecked;
  for (const SyncCheck& check : check_sync(model.recording(), range)) {
    const Guest& guest = *check.guest;
    if (!model.veil().shows(guest.name)) continue;
    const auto lacks_bound = [](const MachineFile* file) {
      return !file->has_bounds() && file->sync_method() != "kvm";
    };
    const bool has_none = std::any_of(guest.files.begin(), guest.files.end(), lacks_bound) ||
                          (guest.files[0]->has_bounds() && check.stated.count() == 0 &&
                           check.inside + check.outside + check.unjudged > 0);
    if (check.verdict == SyncCheck::Verdict::kViolated)
      violated.push_back(guest.name);
    else if (has_none)
      unbounded.push_back(guest.name);
    else if (check.verdict != SyncCheck::Verdict::kOk)
      unchecked.push_back(guest.name);
    const bool is_exact = !has_none && !guest.files[0]->has_bounds();
    lines.push_back(fmt::format(
        "{}: {}, by {}; {}. {} of {} events lie outside their vCPU's runs. {}", guest.name,
        has_none && check.verdict == SyncCheck::Verdict::kOk ? "not contradicted" : name_of(check.verdict),
        guest.files[0]->sync_method(),
        has_none   ? "no bound"
        : is_exact ? "KVM's own offset"
                   : "bound " + describe_bound(check.bound(), model.unit()),
        format_count(check.outside), format_count(check.inside + check.outside), check.reason));
  }
  if (!violated.empty())
    add_banner(page, "bad", fmt::format("The clock sync of {} is violated.", some_of(violated)),
               fmt::format("Its events lie where it cannot have run. {}", kConsequence));
  if (!unbounded.empty())
    add_banner(page, "bad", fmt::format("The clock sync of {} has no error bound.", some_of(unbounded)),
               kConsequence);
  if (!unchecked.empty())
    add_banner(page, "doubtful", fmt::format("The clock sync of {} could not be checked.", some_of(unchecked)),
               "It has a bound, but too few events could be held against it.");
  add_about(page, "Clock sync", lines.empty() ? Lines{"No guest's trace is in this page."} : lines);
}

void add_losses(const Model& model, const Census& census, Json& page) {
  Lines lines, lossy, cut;
  std::uint64_t events = 0;
  for (const Machine* machine : model.recording().machines()) {
    if (machine->as_guest() != nullptr && !model.veil().shows(machine->name)) continue;
    const Census::Counts& counts = census.of(*machine);
    events += counts.events;
    bool lost = counts.gaps > 0 || counts.unmarked > 0;
    lines.push_back(fmt::format("{}: {} events, lost {}", machine->name, format_count(counts.events),
                                counts.describe_losses()));
    for (const MachineFile* file : machine->files) {
      lost = lost || model.machine_of(*file).scheduler().gaps().anywhere_since(model.span().first);
      for (std::string& lack : shortfalls_of(*file)) {
        if (!contains(cut, machine->name)) cut.push_back(machine->name);
        // Its paths, and why it ended, are the host's own business.
        lines.push_back(model.veil().hides_any() ? machine->name + "'s trace is incomplete or damaged"
                                                 : std::move(lack));
      }
    }
    if (lost) lossy.push_back(machine->name);
  }
  if (events == 0)
    add_banner(page, "bad", "This page is empty.",
               "No event lies in the time that was chosen, so it says nothing about any stall.");
  if (!cut.empty())
    add_banner(page, "bad", fmt::format("The trace of {} is incomplete or damaged.", some_of(cut)),
               "A stall in the missing part is not in this page.");
  if (!lossy.empty())
    add_banner(
        page, "doubtful", fmt::format("Events of {} were lost.", some_of(lossy)),
        "A stall in those stretches may be missing. The timeline marks them, where their place is known.");
  add_about(page, "Events", lines);
}

void add_selection(const Model& model, const Selection& selection, Json& page) {
  const TimeSpan whole = span_of(model.host().file());
  const TimeSpan shown = model.span();
  Lines parts;
  if (selection.range.first > whole.first || selection.range.last < whole.last) {
    const auto length = [&](HostDuration each) {
      return describe_length(std::clamp(each, HostDuration{}, whole.length()), model.unit());
    };
    parts.push_back(fmt::format("It has {} of the {} that were recorded: {} before and {} after are left out.",
                                length(shown.length()), length(whole.length()),
                                length(shown.first - whole.first), length(whole.last - shown.last)));
  }
  if (!selection.machines.empty())
    parts.push_back(fmt::format("It has only {}: other machines are left out, and their tasks have no names.",
                                some_of(selection.machines)));
  if (!selection.cpus.empty()) {
    Lines cpus;
    for (const auto cpu : selection.cpus) cpus.push_back(std::to_string(cpu));
    parts.push_back(fmt::format("The timeline has only the rows of CPU {}; the findings and tables are of all.",
                                some_of(cpus)));
  }
  if (!parts.empty()) add_banner(page, "doubtful", "This is only a part of the recording.", join(parts, " "));
}

}  // namespace

void add_caveats(const Model& model, const Selection& selection, const Census& census, Json& page) {
  page["banners"] = Json::array();
  add_sync(model, selection.range, page);
  add_losses(model, census, page);
  add_selection(model, selection, page);
}

}  // namespace tsync
