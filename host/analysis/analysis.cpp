#include "host/analysis/analysis.h"

#include "common/base/text.h"
#include "host/analysis/kinds.h"
#include "host/format/json.h"

namespace tsync {
namespace {

template <class Conclude>
auto run_one(const std::string& kind, const Recording& recording, TimeSpan range,
             const AnalysisOptions& options, Conclude conclude) {
  require_analysis(kind);
  VcpuModel model(recording, range);
  if (const std::string lack = lack_for(kind, recording); !lack.empty()) throw Error(lack);
  const auto analysis = make_analysis(kind, model, options);
  model.run({analysis.get()});
  Findings findings = analysis->findings();
  for (std::string& note : model.notes()) findings.notes.push_back(std::move(note));
  return conclude(model, *analysis, std::move(findings));
}

}  // namespace

void require_analysis(const std::string& kind) {
  if (!contains(kAnalyses, kind))
    fail<UsageError>("'{0}' is not an analysis; KIND comes first, and is steal, exits, stalls, wakeups or io",
                     kind);
}

std::string lack_for(const std::string& kind, const Recording& recording) {
  const Machine* host = recording.host();
  if (host == nullptr) return "the host's file is missing; name the recording's folder, or add that file";
  const bool threads_listed = !TaskOwners(recording).all().empty();
  if (!was_recorded(recording, *host, "kvm_exit") && (kind == "exits" || !threads_listed))
    return "the host's trace has no kvm_exit events; record with the default events, or add -e kvm";
  if (kind != "wakeups" && kind != "io") return {};

  const std::string profile = kind == "io" ? "io" : "rt";
  const std::vector<std::string> needed =
      kind == "io" ? std::vector<std::string>{"block_rq_issue", "block_rq_complete"}
                   : std::vector<std::string>{"hrtimer_start", "hrtimer_expire_entry", "sched_waking"};
  for (const Machine* guest : recording.guests()) {
    const auto has = [&](const std::string& event) { return was_recorded(recording, *guest, event); };
    if (std::all_of(needed.begin(), needed.end(), has)) return {};
  }
  return fmt::format("no guest's trace has the events that this takes ({}); record with --profile {}",
                     join(needed, ", "), profile);
}

std::unique_ptr<Analysis> make_analysis(const std::string& kind, const VcpuModel& model,
                                        const AnalysisOptions& options) {
  require_analysis(kind);
  constexpr std::array kMakers = {make_steal, make_exits, make_stalls, make_wakeups, make_io};
  return kMakers[std::find(kAnalyses.begin(), kAnalyses.end(), kind) - kAnalyses.begin()](model, options);
}

Findings analyze(const std::string& kind, const Recording& recording, TimeSpan range,
                 const AnalysisOptions& options) {
  return run_one(kind, recording, range, options,
                 [](const VcpuModel&, const Analysis&, Findings findings) { return findings; });
}

std::string analyze_to_json(const std::string& kind, const Recording& recording, TimeSpan range,
                            const AnalysisOptions& options) {
  return run_one(kind, recording, range, options,
                 [&](const VcpuModel& model, const Analysis& analysis, const Findings& findings) {
                   Json json = {{"unit", recording.in_nanoseconds() ? "ns" : "cycles"},
                                {"first_ts", model.span().first},
                                {"span_ns", model.span().last - model.span().first}};
                   analysis.fill(json);
                   json["notes"] = findings.notes;
                   return json_text(json, 2);
                 });
}

std::vector<Findings> analyze_together(const std::vector<std::string>& kinds, VcpuModel& model,
                                       EventObserver& also, const VcpuModel::Reader& reader) {
  std::vector<std::unique_ptr<Analysis>> analyses;
  std::vector<EventObserver*> observers = {&also};
  for (const std::string& kind : kinds) {
    if (lack_for(kind, model.recording()).empty())
      observers.push_back(analyses.emplace_back(make_analysis(kind, model, {})).get());
  }
  model.run(observers, reader);
  std::vector<Findings> all;
  all.reserve(analyses.size());
  for (const auto& analysis : analyses) all.push_back(analysis->findings());
  return all;
}

std::vector<std::string> top_findings(const Recording& recording) {
  if (!lack_for("steal", recording).empty()) return {};
  VcpuModel model(recording);
  const auto stalls = make_stalls(model, {.top = 1});
  const auto steal = make_steal(model, {.top = 1});
  model.run({stalls.get(), steal.get()});
  std::vector<std::string> lines;
  for (const Findings::Case& worst : stalls->findings().cases) lines.push_back(worst.text);
  if (std::string headline = steal->findings().headline; !headline.empty())
    lines.push_back(std::move(headline));
  return lines;
}

}  // namespace tsync
