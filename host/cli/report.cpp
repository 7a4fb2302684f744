#include "host/export/report.h"

#include "common/base/log.h"
#include "host/cli/reading.h"
#include "host/timeline/vcpu_threads.h"

namespace tsync {

int report_command(const InputOptions& input, const SelectionOptions& selection, const ReportOptions& options) {
  return with_recording(input, [&](const Recording& recording) {
    recording.require_one_timeline();
    if (options.guest_functions) infer_vcpu_threads(recording);
    const Selection selected = parse_selection(selection, recording);
    try {
      write_report(recording, selected, {options.guest_functions, options.bounds}, {standard_output()});
    } catch (const ClosedPipe&) {
      log::debug("the reader has what it wanted");
    }
    return kDone;
  });
}

}  // namespace tsync
