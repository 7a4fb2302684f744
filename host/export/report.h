#pragma once

#include "host/export/output.h"

namespace tsync {

struct ReportStyle {
  bool guest_functions = false;  // add to each kvm_exit the guest function in which it happened
  bool bounds = false;           // add to each guest event its error bound
};

// The timeline as text: the machine's name, then a line as `trace-cmd report -t -N` prints it.
void write_report(const Recording& recording, const Selection& selection, const ReportStyle& style,
                  const File& output);

}  // namespace tsync
