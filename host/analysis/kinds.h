#pragma once

#include "host/analysis/analysis.h"

namespace tsync {

std::unique_ptr<Analysis> make_steal(const VcpuModel& model, const AnalysisOptions& options);
std::unique_ptr<Analysis> make_exits(const VcpuModel& model, const AnalysisOptions& options);
std::unique_ptr<Analysis> make_stalls(const VcpuModel& model, const AnalysisOptions& options);
std::unique_ptr<Analysis> make_wakeups(const VcpuModel& model, const AnalysisOptions& options);
std::unique_ptr<Analysis> make_io(const VcpuModel& model, const AnalysisOptions& options);

}  // namespace tsync
