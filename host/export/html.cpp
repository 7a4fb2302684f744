#include "common/base/error.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "host/export/exports.h"
#include "host/export/page_sources.h"
#include "host/export/page_timeline.h"
#include "host/model/run_up.h"
#include "host/render/registry.h"
#include "host/sync/check.h"
#include "host/timeline/census.h"
#include "host/timeline/own_clock.h"
#include "host/timeline/time_text.h"

namespace tsync {
namespace {

struct Counter : Observer {
  Counter(const Recording& recording, HostTime from) : census(recording), from(from) {}

  void on_event(const Event& event, const Meaning&) override {
    if (event.ts >= from) census.add(event);
  }

  Census census;
  HostTime from;
};

Json card(const std::string& title, const std::string& mood, const std::vector<std::string>& lines) {
  constexpr std::size_t kMostLines = 64;
  Json json = {{"title", title}, {"mood", mood}, {"lines", Json::array()}};
  for (std::size_t i = 0; i < std::min(lines.size(), kMostLines); ++i)
    json["lines"].push_back(printable(lines[i]));
  if (lines.size() > kMostLines) json["lines"].push_back(fmt::format("and {} more", lines.size() - kMostLines));
  return json;
}

Json sync_card(const Recording& recording, TimeSpan range, const Veil& veil) {
  if (recording.guests().empty()) return card("Clock sync", "plain", {"There is no guest's file to place."});
  std::string mood = "good";
  std::vector<std::string> lines;
  for (const SyncCheck& check : check_sync(recording, range)) {
    if (!veil.shows(check.guest->name)) continue;
    if (check.verdict != SyncCheck::Verdict::kOk && mood != "bad")
      mood = check.verdict == SyncCheck::Verdict::kViolated ? "bad" : "doubtful";
    lines.push_back(fmt::format("{}: {}, by {}; bound {}. {} of {} events lie outside their vCPU's runs. {}",
                                check.guest->name, name_of(check.verdict), check.guest->files[0]->sync_method(),
                                describe_bound(check.bound(), recording.unit()), format_count(check.outside),
                                format_count(check.inside + check.outside), check.reason));
  }
  return card("Clock sync", mood, lines);
}

Json losses_card(const Recording& recording, const Veil& veil, const Census& census) {
  std::vector<std::string> lines;
  std::vector<std::string> counted;
  bool whole = true;
  for (const Machine* machine : recording.machines()) {
    if (machine->as_guest() != nullptr && !veil.shows(machine->name)) continue;
    for (const MachineFile* file : machine->files) {
      // Its paths, and why it ended, are the host's own business.
      for (std::string& lack : shortfalls_of(*file))
        lines.push_back(veil.hides_any() ? machine->name + "'s trace is incomplete or damaged"
                                         : std::move(lack));
    }
    const Census::Counts& counts = census.of(*machine);
    whole = whole && counts.gaps == 0 && counts.unmarked == 0 && lines.empty();
    counted.push_back(fmt::format("{}: {} events, lost {}", machine->name, format_count(counts.events),
                                  counts.describe_losses()));
  }
  lines.insert(lines.end(), counted.begin(), counted.end());
  return card("Losses", whole ? "good" : "bad", lines);
}

Json section(const Findings& findings, HostTime origin, Json& omitted) {
  constexpr std::size_t kMostRows = 300;
  Json json = {{"title", findings.title},
               {"headline", findings.headline},
               {"notes", findings.notes},
               {"tables", Json::array()},
               {"cases", Json::array()}};
  for (Findings::Table table : findings.tables) {
    if (table.rows.size() > kMostRows) {
      omitted.push_back(fmt::format("{} rows of '{}' are left out; 'tsync-host analyze' prints them.",
                                    table.rows.size() - kMostRows, findings.title));
      table.rows.resize(kMostRows);
    }
    if (!table.rows.empty()) json["tables"].push_back({{"headings", table.headings}, {"rows", table.rows}});
  }
  for (const Findings::Case& each : findings.cases) {
    json["cases"].push_back({{"text", each.text},
                             {"vcpu", raw(each.vcpu)},
                             {"from", (each.span.first - origin).count},
                             {"to", (each.span.last - origin).count}});
  }
  return json;
}

// No "<" is left, so that no name can end the script element that holds it.
std::string embeddable(const Json& json) {
  std::string text;
  for (const char c : json_text(json)) c == '<' ? text += "\\u003c" : text += c;
  return text;
}

}  // namespace

void write_html(const Recording& recording, const Selection& selection, const File& output) {
  if (!selection.tasks.empty() || !selection.events.empty())
    fail<UsageError>("the page shows states, which take every task and event; select by time, machine or CPU");
  const Veil veil = selection.veil(recording);
  Model model(recording, selection.range, veil);
  const HostTime start = run_up_for(model);
  model.start_at(start);
  const TimeSpan span = model.span();
  Counter counter(recording, selection.range.first);
  const auto all = analyze_together(Shown::kOnPage, model, &counter, Model::read_all);
  counter.census.add_unmarked_losses(recording);

  const auto wall = OwnClock(model.host(), OwnClock::Kind::kWall).reading_at(span.first);
  Json page = {{"host", veil.shows_host() ? printable(model.host().file().host_name()) : ""},
               {"started", wall ? format_wall_clock(*wall, 0) : ""},
               {"inCycles", !recording.unit().is_nanosecond()},
               {"originSeconds", span.first.count / kNsPerSecond},
               {"originNs", span.first.count % kNsPerSecond},
               {"length", span.length().count}};
  Json omitted = Json::array({"Single events are not in the page; the Perfetto export has them."});
  Json sections = Json::array();
  std::vector<TimeSpan> windows;
  std::vector<std::string> theft = model.notes();
  for (const Findings& findings : all) {
    sections.push_back(section(findings, span.first, omitted));
    for (const Findings::Case& each : findings.cases) windows.push_back(each.span);
  }
  const auto steal =
      std::find_if(all.begin(), all.end(), [](const Findings& each) { return each.kind == "steal"; });
  theft.insert(theft.begin(), steal == all.end()        ? lack_of_vcpus(recording)
                              : steal->headline.empty() ? "None is known."
                                                        : steal->headline);
  page["cards"] = {sync_card(recording, selection.range, veil), losses_card(recording, veil, counter.census),
                   card("Stolen time", "plain", theft)};
  page["sections"] = std::move(sections);
  page["omitted"] = std::move(omitted);

  // A second run, now that it is known where the worst cases are.
  Model again(recording, selection.range, veil);
  PageTimeline timeline(again, selection, windows);
  again.start_at(start);
  again.run({&timeline});
  timeline.fill(page);

  output.write(kPageBeforeData);
  output.write(embeddable(page));
  output.write(kPageAfterData);
}

}  // namespace tsync
