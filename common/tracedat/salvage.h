#pragma once

#include "common/tracedat/trace_file.h"

namespace tsync {

// trace-cmd writes a version 7 file's list of CPUs after their pages, so a file that is cut short
// has lost it. Finds the pages of the first buffer by walking the sections from `first_section`.
std::vector<CpuExtent> find_unlisted_cpus(const File& file, std::uint64_t first_section,
                                          const TraceBuffer& buffer);

}  // namespace tsync
