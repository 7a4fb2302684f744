#include "host/cli/findings.h"
#include "host/cli/reading.h"
#include "host/cli/table.h"
#include "host/render/registry.h"

namespace tsync {

int analyze_command(const InputOptions& input, const SelectionOptions& options, const AnalyzeOptions& asked) {
  const AnalysisKind& kind = analysis_named(asked.kind);
  return with_recording(input, [&](const Recording& recording) {
    recording.require_one_timeline();
    const Selection selection = parse_selection(options, recording);
    const Rendered result = analyze(kind, recording, selection, {asked.top, selection.tasks});
    input.json ? print_text(result.json + "\n") : print(result.findings);
    return kDone;
  });
}

}  // namespace tsync
