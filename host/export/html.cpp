#include "common/base/error.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "host/export/exports.h"
#include "host/export/page_caveats.h"
#include "host/export/page_sources.h"
#include "host/export/page_timeline.h"
#include "host/model/run_up.h"
#include "host/render/phrases.h"
#include "host/render/registry.h"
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

// Of each list of an analysis but `why`.
constexpr std::size_t kListed = 25;

std::string as_sentence(std::string text) {
  for (const char* start : {"the ", "this ", "only ", "each ", "with ", "times "}) {  // and never a name
    if (text.starts_with(start)) text[0] = static_cast<char>(std::toupper(text[0]));
  }
  return text.empty() || text.ends_with('.') ? text : text + ".";
}

Json table_json(Findings::Table table) {
  constexpr std::size_t kMostRows = 2000;
  const std::size_t left_out = table.rows.size() - std::min(table.rows.size(), kMostRows);
  table.rows.resize(table.rows.size() - left_out);
  const auto reason = static_cast<std::size_t>(
      std::find(table.headings.begin(), table.headings.end(), "REASON") - table.headings.begin());
  for (auto& row : table.rows) {
    if (reason < row.size()) row[reason] = describe_exit(row[reason]);
  }
  return {{"headings", table.headings}, {"rows", table.rows}, {"leftOut", left_out}};
}

// `windows` gets the time that it shows.
Json case_json(const Model& model, const Findings::Case& told, std::vector<TimeSpan>& windows) {
  const auto offset = [&](HostTime time) { return (time - model.span().first).count; };
  const Vcpu& vcpu = model.vcpu(told.vcpu);
  const Findings::Story story = told.story.value_or(Findings::Story{
      .text = told.text, .steps = {{told.text, vcpu.vm->name, raw(vcpu.number), true, told.span}}});
  const TimeSpan shown = windows.emplace_back(story.steps[0].span);
  Json json = {{"title", story.title},        {"text", story.text},
               {"lines", story.lines},        {"began", offset(told.span.first)},
               {"from", offset(shown.first)}, {"to", offset(shown.last)}};
  if (story.episode.length() > shown.length() * 2)
    json["episode"] = {offset(story.episode.first), offset(story.episode.last)};
  for (const Findings::Step& step : story.steps)
    json["steps"].push_back({{"text", step.text},
                             {"lane", lane_id(step.machine, step.cpu, step.is_state)},
                             {"from", offset(step.span.first)},
                             {"to", offset(step.span.last)}});
  return json;
}

Json section(const Model& model, Findings findings, std::vector<TimeSpan>& windows) {
  constexpr std::size_t kMostCases = 200;
  const std::size_t left_out = findings.cases.size() - std::min(findings.cases.size(), kMostCases);
  findings.cases.resize(findings.cases.size() - left_out);
  std::copy(findings.plain_notes.begin(), findings.plain_notes.end(), findings.notes.begin());
  // The first section has those that hold for all.
  const std::vector<std::string> common = findings.kind == "why" ? std::vector<std::string>() : model.notes();
  std::erase_if(findings.notes, [&](const std::string& note) { return contains(common, note); });
  if (findings.kind != "why" && findings.cases.size() >= kListed)
    findings.notes.push_back(fmt::format("Only the {} worst are in this page", kListed));
  if (findings.kind == "steal")
    findings.notes.push_back(fmt::format("each vCPU has at most its {} largest in a table", kListed));

  Json json = {{"kind", findings.kind}, {"title", findings.title}, {"headline", as_sentence(findings.headline)},
               {"leftOut", left_out},   {"notes", Json::array()},  {"tables", Json::array()},
               {"cases", Json::array()}};
  for (const std::string& note : findings.notes) json["notes"].push_back(as_sentence(note));
  for (Findings::Table& table : findings.tables) {
    if (!table.rows.empty()) json["tables"].push_back(table_json(std::move(table)));
  }
  for (const Findings::Case& each : findings.cases) json["cases"].push_back(case_json(model, each, windows));
  return json;
}

// Where `why` could not look, or had no time to look at, nothing may read as if all were well.
void lead_with_why(const Model& model, std::vector<Findings>& all, Json& page) {
  const std::string lack = analysis_named("why").lack_in(model.recording());
  if (lack.empty() && model.span().length().count > 0 && !model.vcpus().empty()) {
    if (all[0].cases.empty() && !page["banners"].empty())
      all[0].headline += ". That holds only for what could be seen; see above";
    return;
  }
  const std::string reason = !lack.empty()           ? lack
                             : model.vcpus().empty() ? "the trace shows no vCPU"
                                                     : "the time that was chosen is empty";
  page["banners"].push_back(
      {{"mood", "bad"}, {"title", "No cause could be looked for."}, {"text", as_sentence(printable(reason))}});
  if (lack.empty()) all.erase(all.begin());
  all.insert(all.begin(), {.kind = "why",
                           .headline = "This page cannot tell whether anything stalled; see above",
                           .notes = model.notes()});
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
  std::vector<Findings> all =
      analyze_together(Shown::kOnPage, model, &counter, Model::read_all, {.top = kListed, .all = true});
  counter.census.add_unmarked_losses(recording);

  const auto wall = OwnClock(model.host(), OwnClock::Kind::kWall).reading_at(span.first);
  // Both may pass 2^53, so they go as text.
  Json page = {
      {"host", veil.shows_host() ? printable(model.host().file().host_name()) : ""},
      {"wall", wall && *wall >= 0 && recording.unit().is_nanosecond() ? Json(std::to_string(*wall)) : Json()},
      {"origin", std::to_string(span.first.count)},
      {"inCycles", !recording.unit().is_nanosecond()},
      {"length", std::max<std::int64_t>(span.length().count, 0)}};
  add_caveats(model, selection, counter.census, page);
  lead_with_why(model, all, page);
  std::vector<TimeSpan> windows;
  for (Findings& findings : all) page["sections"].push_back(section(model, std::move(findings), windows));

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
