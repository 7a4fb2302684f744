#include "common/base/error.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "host/analysis/analysis.h"
#include "host/export/exports.h"
#include "host/export/page_sources.h"
#include "host/export/page_timeline.h"
#include "host/sync/check.h"
#include "host/timeline/census.h"
#include "host/timeline/time_text.h"

namespace tsync {
namespace {

struct Counter : EventObserver {
  Counter(const Recording& recording, std::int64_t from) : census(recording), from(from) {}

  void on_event(const Event& event, const Meaning&) override {
    if (event.ts >= from) census.add(event);
  }

  Census census;
  std::int64_t from;
};

Json card(const std::string& title, const std::string& mood, const std::vector<std::string>& lines) {
  constexpr std::size_t kMostLines = 64;
  Json json = {{"title", title}, {"mood", mood}, {"lines", Json::array()}};
  for (std::size_t i = 0; i < std::min(lines.size(), kMostLines); ++i)
    json["lines"].push_back(printable(lines[i]));
  if (lines.size() > kMostLines) json["lines"].push_back(fmt::format("and {} more", lines.size() - kMostLines));
  return json;
}

Json sync_card(const Recording& recording) {
  if (recording.guests().empty()) return card("Clock sync", "plain", {"There is no guest's file to place."});
  std::string mood = "good";
  std::vector<std::string> lines;
  for (const SyncCheck& check : check_sync(recording)) {
    if (check.verdict != SyncCheck::Verdict::kOk && mood != "bad")
      mood = check.outside > 0 ? "bad" : "doubtful";
    lines.push_back(fmt::format("{}: {}, by {}; bound {}. {} of {} events lie outside their vCPU's runs. {}",
                                check.guest->name, name_of(check.verdict), check.guest->sync_method(),
                                describe_bound(recording, check.bound()), format_count(check.outside),
                                format_count(check.inside + check.outside), check.reason));
  }
  return card("Clock sync", mood, lines);
}

Json losses_card(const Recording& recording, const Census& census) {
  std::vector<std::string> lines = recording.shortfalls();
  bool whole = lines.empty();
  for (const auto& machine : recording.machines()) {
    const Census::Counts& counts = census.of(*machine);
    whole = whole && counts.gaps == 0;
    lines.push_back(fmt::format("{}: {} events, lost {}", machine->name, format_count(counts.events),
                                counts.describe_losses()));
  }
  return card("Losses", whole ? "good" : "bad", lines);
}

Json section(const Findings& findings, std::int64_t origin, Json& omitted) {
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
                             {"vcpu", each.vcpu},
                             {"from", each.span.first - origin},
                             {"to", each.span.last - origin}});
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

void write_html(const Recording& recording, const Selection& selection, const ExportTarget& target) {
  if (!selection.tasks.empty() || !selection.events.empty())
    fail<UsageError>("the page shows states, which take every task and event; select by time, machine or CPU");
  const TimeSpan range{selection.from, selection.to};
  VcpuModel model(recording, range);
  const TimeSpan span = model.span();
  Counter counter(recording, selection.from);
  const auto all = analyze_together({"stalls", "steal", "wakeups", "io", "exits"}, model, counter,
                                    VcpuModel::reporting_to(target.progress));

  const auto wall = recording.wall_offset_ns();
  Json page = {
      {"host", printable(recording.host()->host_name())},
      {"started", wall ? format_wall_clock(saturate(Wide{span.first} + *wall)).substr(0, 19) + "Z" : ""},
      {"inCycles", !recording.in_nanoseconds()},
      {"originSeconds", span.first / kNsPerSecond},
      {"originNs", span.first % kNsPerSecond},
      {"length", span.last - span.first}};
  Json omitted = Json::array({"Single events are not in the page; the Perfetto export has them."});
  Json sections = Json::array();
  std::vector<TimeSpan> windows;
  std::vector<std::string> theft = model.notes();
  for (const Findings& findings : all) {
    sections.push_back(section(findings, span.first, omitted));
    for (const Findings::Case& each : findings.cases) windows.push_back(each.span);
  }
  const std::string lack = lack_for("steal", recording);
  theft.insert(theft.begin(), !lack.empty()             ? lack
                              : all[1].headline.empty() ? "None is known."
                                                        : all[1].headline);
  page["cards"] = {sync_card(recording), losses_card(recording, counter.census),
                   card("Stolen time", "plain", theft)};
  page["sections"] = std::move(sections);
  page["omitted"] = std::move(omitted);

  // A second run, now that it is known where the worst cases are.
  VcpuModel again(recording, range);
  PageTimeline timeline(again, selection, windows);
  again.run({&timeline}, VcpuModel::reporting_to(target.progress));
  timeline.fill(page);

  target.file.write(kPageBeforeData);
  target.file.write(embeddable(page));
  target.file.write(kPageAfterData);
}

}  // namespace tsync
