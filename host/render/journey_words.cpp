#include "common/base/text.h"
#include "common/base/units.h"
#include "host/render/phrases.h"
#include "host/render/words.h"

namespace tsync {
namespace {

std::string describe_journey(const Journey& journey, TimeUnit unit) {
  const Journey::Leg& leg = journey.longest_leg();
  std::string what = "waking " + name_of(journey.task.task);
  if (const auto& request = journey.request) {
    what = fmt::format("{} of {} sectors at {} of disk {}:{}", request->kind, request->sectors, request->sector,
                       request->device >> 20, request->device & 0xfffff);
  }
  const std::string length = describe_length(journey.length(), unit);
  const std::string start = describe_instant(journey.start, unit);
  if (!journey.finished)
    return fmt::format("{}: {} at {} never completed: it was still open {} later, where the trace ends",
                       name_of(journey.vcpu), what, start, length);
  const std::string host_did =
      journey.host ? describe_activity(*journey.host, unit)
      : leg.kind == &kIoLegs[kInVmm]
          ? "the VMM held it, with none of its requests at a host disk; look at its throttling and its threads"
      : leg.kind == &kIoLegs[kOnHostDisk] ? "a disk of the host was at work"
                                          : "the host's part cannot be told";
  return fmt::format("{}: {} took {} at {}; longest leg: {}, {}{}: {}", name_of(journey.vcpu), what, length,
                     start, leg.kind->name, describe_length(leg.time.length(), unit),
                     leg.under_bound && journey.bound ? " (within the sync bound)" : "", host_did);
}

Findings word_journeys(JourneysResult& result, TimeUnit unit) {
  Findings::Table table{{"GUEST", "LEG", ">COUNT", ">TOTAL", ">MEDIAN", ">P99", ">MAX", ""}};
  for (const JourneysResult::Guest& guest : result.guests) {
    const auto add = [&](const char* leg, const Spread& lengths, bool blurred) {
      if (lengths.count == 0) return;
      auto& row =
          table.rows.emplace_back(std::vector<std::string>{guest.name, leg, format_count(lengths.count)});
      add_cells(lengths, unit, row);
      row.emplace_back(!blurred          ? ""
                       : guest.has_bound ? "median within the sync bound"
                                         : "the sync has no bound");
    };
    for (const JourneysResult::Leg& leg : guest.legs) add(leg.kind->name, leg.lengths, leg.under_bound);
    add("(whole)", guest.whole, false);
  }
  Findings findings{.tables = {table}};
  for (Journey& journey : result.worst) {
    journey.text = describe_journey(journey, unit);
    auto& told = findings.cases.emplace_back(
        Findings::Case{journey.text, journey.vcpu.id, {journey.start, journey.end()}});
    for (const Journey::Leg& leg : journey.legs) told.parts.push_back({leg.kind->name, leg.time});
  }
  return findings;
}

}  // namespace

Findings put_in_words(WakeupsResult& result, TimeUnit unit) {
  Findings findings = word_journeys(result, unit);
  if (result.guests.empty())
    findings.headline = result.tasks.empty()
                            ? "No task woke"
                            : "No task called " + printable(join(result.tasks, " or ")) + " woke";
  if (!result.timers_known)
    findings.notes.emplace_back(
        "with no rate, a timer's wake-up counts only from its handler; --ts2secs gives one");
  return findings;
}

Findings put_in_words(IoResult& result, TimeUnit unit) {
  Findings findings = word_journeys(result, unit);
  if (result.guests.empty()) findings.headline = "No disk request was issued";
  std::uint64_t overlapped = 0;
  for (const JourneysResult::Guest& guest : result.guests) overlapped += guest.legs[kOverlapped].lengths.count;
  if (overlapped > 0) {
    findings.notes.push_back(
        fmt::format("{} requests overlapped others, so the host's events cannot be matched to them one to one",
                    format_count(overlapped)));
  }
  return findings;
}

}  // namespace tsync
