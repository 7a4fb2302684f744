#include "host/export/report.h"

#include "host/cli/reading.h"
#include "host/timeline/vcpu_threads.h"

namespace tsync {

int report_command(const InputOptions& input, const SelectionOptions& selection, const ReportOptions& options) {
  return with_recording(input, [&](const Recording& recording) {
    recording.require_one_timeline();
    if (options.guest_functions) infer_vcpu_threads(recording);
    write_report(recording, parse_selection(selection, recording), {options.guest_functions, options.bounds},
                 {standard_output()});
    return kDone;
  });
}

}  // namespace tsync
