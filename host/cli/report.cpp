#include "host/export/report.h"

#include "common/base/log.h"
#include "host/cli/reading.h"

namespace tsync {

int report_command(const InputOptions& input, const SelectionOptions& selection, const ReportOptions& options) {
  InputOptions opening = input;
  opening.find_threads = options.guest_functions || !selection.machines.empty();
  opening.shows_progress = leaves_screen_free(standard_output());
  return with_recording(opening, [&](const Recording& recording) {
    recording.require_one_timeline();
    Selection selected = parse_selection(selection, recording);
    selected.veiled =
        selected.machines != std::vector<std::string>{"host"};  // that is the host's own log, for no tenant
    warn_if_empty(selected, recording);
    try {
      write_report(recording, selected, {options.guest_functions, options.bounds}, standard_output());
    } catch (const ClosedPipe&) {
      log::debug("the reader has what it wanted");
    }
    return kDone;
  });
}

}  // namespace tsync
