#include "host/analysis/analysis.h"
#include "host/cli/reading.h"
#include "host/cli/table.h"

namespace tsync {
namespace {

void print(const Findings& findings) {
  bool first = true;
  const auto begin_paragraph = [&] {
    if (!std::exchange(first, false)) print_line();
  };
  for (const Findings::Table& source : findings.tables) {
    if (source.rows.empty()) continue;
    Table table(source.headings);
    for (const auto& row : source.rows) table.add(row);
    begin_paragraph();
    table.print();
  }
  if (!findings.cases.empty()) begin_paragraph();
  for (const Findings::Case& each : findings.cases) print_line(each.text);
  if (!findings.headline.empty() || !findings.notes.empty()) begin_paragraph();
  if (!findings.headline.empty()) print_line(findings.headline);
  for (const std::string& note : findings.notes) print_line("Note: " + note);
}

}  // namespace

int analyze_command(const InputOptions& input, const SelectionOptions& options, const AnalyzeOptions& asked) {
  require_analysis(asked.kind);
  if (!options.tasks.empty() && asked.kind != "wakeups")
    fail<UsageError>("--task is for 'analyze wakeups' alone");
  return with_recording(input, [&](const Recording& recording) {
    recording.require_one_timeline();
    const Selection selection = parse_selection(options, recording);
    const TimeSpan range{selection.from, selection.to};
    const AnalysisOptions settings{asked.top, selection.tasks};
    if (input.json) {
      print_text(analyze_to_json(asked.kind, recording, range, settings) + "\n");
    } else {
      print(analyze(asked.kind, recording, range, settings));
    }
    return kDone;
  });
}

}  // namespace tsync
