#include "common/base/log.h"
#include "host/cli/findings.h"
#include "host/cli/reading.h"
#include "host/cli/table.h"
#include "host/format/json.h"
#include "host/render/registry.h"
#include "host/timeline/time_input.h"

namespace tsync {

int gate(std::int64_t worst_ns, const AnalyzeOptions& options) {
  if (!options.fail_over_ns || worst_ns <= *options.fail_over_ns) return kDone;
  log::error(fmt::format("a stall of {} passed --fail-over {}", format_duration(worst_ns),
                         format_duration(*options.fail_over_ns)));
  return kStalled;
}

int analyze_command(const InputOptions& input, const SelectionOptions& options, const AnalyzeOptions& asked) {
  const AnalysisKind& kind = analysis_named(asked.kind);
  return with_recording(input, [&](const Recording& recording) {
    recording.require_one_timeline();
    const Selection selection = parse_selection(options, recording, asked.guest);
    AnalysisOptions settings{asked.top, selection.tasks, asked.guest};
    if (!asked.at.empty())
      settings.moment = moment_around(asked.at, recording,
                                      asked.guest.empty() ? selection.machines : std::vector{asked.guest});
    const Rendered result = analyze(kind, recording, selection, settings);
    input.json ? print_text(result.json + "\n") : print(result.findings);
    return asked.fail_over_ns ? gate(Json::parse(result.json).at("worst_ns"), asked) : kDone;
  });
}

}  // namespace tsync
