#include "host/render/registry.h"

#include "common/base/text.h"
#include "common/base/units.h"
#include "host/model/run_up.h"
#include "host/render/kind_of.h"
#include "host/render/words.h"
#include "host/timeline/time_input.h"
#include "host/timeline/unmarked_loss.h"
#include "host/why/why.h"

namespace tsync {

std::span<const AnalysisKind> all_analyses() {
  static const std::array kinds = {
      kind_of<Why>(Shown::kInPerfetto),     kind_of<Stalls>(Shown::kInPerfetto), kind_of<Steal>(),
      kind_of<Wakeups>(Shown::kInPerfetto), kind_of<Io>(Shown::kInPerfetto),     kind_of<Exits>(),
  };
  return kinds;
}

std::string analysis_names() {
  std::string names;
  for (const AnalysisKind& kind : all_analyses())
    names += (names.empty() ? "" : &kind == &all_analyses().back() ? " or " : ", ") + std::string(kind.name);
  return names;
}

const AnalysisKind& analysis_named(std::string_view name) {
  for (const AnalysisKind& kind : all_analyses()) {
    if (kind.name == name) return kind;
  }
  fail<UsageError>("'{}' is not an analysis; KIND comes first, and is {}", name, analysis_names());
}

Rendered complete(const Model& model, Findings findings, const Json& own, const char* holes_falsify) {
  for (std::string& note : model.notes()) findings.notes.push_back(printable(note));
  for (const Machine* machine : model.recording().machines()) {
    const std::uint64_t lost =
        machine == &model.host() || model.veil().shows(machine->name) ? unmarked_loss(*machine) : 0;
    if (lost == 0) continue;
    findings.notes.push_back(
        fmt::format("{} lost {} events at unknown places, by its CPUs' statistics. Such a hole {}",
                    machine->name, format_count(lost), holes_falsify));
  }
  Json json = {{"unit", model.unit().is_nanosecond() ? "ns" : "cycles"},
               {"first_ts", model.span().first.count},
               {"span_ns", model.span().length().count}};
  json.update(own);
  json["notes"] = findings.notes;
  return {std::move(findings), json_text(json, 2)};
}

Rendered analyze(const AnalysisKind& kind, const Recording& recording, const Selection& selection,
                 const AnalysisOptions& options) {
  if (!options.tasks.empty() && !kind.takes_tasks)
    fail<UsageError>("'{}' cannot be limited to tasks", kind.name);
  if (const std::string lack = kind.lack_in(recording); !lack.empty()) throw Error(lack);
  if (const std::string objection =
          objection_to_range(selection.range, span_of(recording.required_host().file()), recording);
      !objection.empty())
    throw UsageError(objection);
  Model model(recording, selection.range, selection.veil(recording));
  if (options.tasks.empty()) model.start_at(run_up_for(model));  // a task's own sleep may be of any age
  const AnalysisKind::Started started = kind.start(model, options);
  model.run({started.observer.get()});
  return started.render();
}

std::vector<Findings> analyze_together(Shown where, Model& model, Observer* also, const Model::Reader& reader,
                                       const AnalysisOptions& options) {
  std::vector<AnalysisKind::Started> all;
  std::vector<Observer*> observers;
  if (also != nullptr) observers.push_back(also);
  for (const AnalysisKind& kind : all_analyses()) {
    if (kind.shown >= where && kind.lack_in(model.recording()).empty())
      observers.push_back(all.emplace_back(kind.start(model, options)).observer.get());
  }
  model.run(observers, reader);
  std::vector<Findings> findings(all.size());
  std::transform(all.begin(), all.end(), findings.begin(),
                 [](auto& started) { return started.render().findings; });
  return findings;
}

}  // namespace tsync
