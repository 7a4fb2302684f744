#pragma once

#include "host/render/as_json.h"
#include "host/render/registry.h"

namespace tsync {

// Adds what every result has: its unit, its span, and the notes on what could not be seen.
Rendered complete(const Model& model, Findings findings, const Json& own, const char* holes_falsify);

template <class Analysis>
concept TakesTasks = Analysis::kTakesTasks;

// The registry's entry for an analysis, which host/analysis/analysis.h describes.
template <class Analysis>
AnalysisKind kind_of(Shown shown = Shown::kOnPage) {
  const auto start = [](const Model& model, const AnalysisOptions& options) -> AnalysisKind::Started {
    const auto analysis = std::make_shared<Analysis>(model, options);
    return {analysis, [analysis, &model] {
              auto result = analysis->result();
              Findings findings;
              if constexpr (requires { put_in_words(result, model.unit()); }) {
                findings = put_in_words(result, model.unit());
              } else {
                findings = tables_of(as_json(result), model.unit());
              }
              findings.kind = Analysis::kName;
              findings.title = Analysis::kTitle;
              return complete(model, std::move(findings), as_json(result), Analysis::kHolesFalsify);
            }};
  };
  return {Analysis::kName, Analysis::kSummary, TakesTasks<Analysis>, shown, Analysis::lack_in, start};
}

}  // namespace tsync
