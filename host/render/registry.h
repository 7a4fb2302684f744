#pragma once

#include <functional>
#include <span>

#include "host/analysis/analysis.h"
#include "host/render/findings.h"

namespace tsync {

// A result in both its renderings.
struct Rendered {
  Findings findings;
  std::string json;
};

// Where a result appears unasked, besides `analyze` and Python. What is in Perfetto is on the page too.
enum class Shown { kOnPage, kInPerfetto };

// One analysis, as the command line, Python, the page and Perfetto all know it.
struct AnalysisKind {
  struct Started {
    std::shared_ptr<Observer> observer;
    std::function<Rendered()> render;  // after the run
  };

  const char* name;
  const char* summary;
  bool takes_tasks;
  Shown shown;
  std::string (*lack_in)(const Recording& recording);
  Started (*start)(const Model& model, const AnalysisOptions& options);
};

std::span<const AnalysisKind> all_analyses();
std::string analysis_names();  // "steal, exits or io"
// Throws UsageError if there is none of that name.
const AnalysisKind& analysis_named(std::string_view name);

// Runs one from start to end. Throws if the recording cannot answer it, or has nothing in the range.
Rendered analyze(const AnalysisKind& kind, const Recording& recording, const Selection& selection,
                 const AnalysisOptions& options);

// Those that are shown there and that the recording can answer, in one run of the model that `also` watches
// too.
std::vector<Findings> analyze_together(Shown where, Model& model, Observer* also, const Model::Reader& reader,
                                       const AnalysisOptions& options = {.all = true});

}  // namespace tsync
