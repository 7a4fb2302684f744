#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <vector>

#include "host/analysis/vcpu_model.h"

namespace tsync {

// An analysis's result, for people. All its text is printable.
struct Findings {
  struct Table {
    std::vector<std::string> headings;  // one that starts with '>' aligns its column to the right
    std::vector<std::vector<std::string>> rows;
  };
  struct Part {
    std::string name;
    TimeSpan span;
  };
  // One occasion, told in a line.
  struct Case {
    std::string text;
    std::size_t vcpu = 0;
    TimeSpan span;
    std::vector<Part> parts;
  };

  std::string title;
  std::string headline;
  std::vector<Table> tables;
  std::vector<Case> cases;
  std::vector<std::string> notes;
};

struct AnalysisOptions {
  std::size_t top = 10;            // how many of the worst, or the largest, to keep
  std::vector<std::string> tasks;  // for wakeups; as a Selection's
};

// Watches a model's run, and then tells what it found.
class Analysis : public EventObserver {
 public:
  virtual Findings findings() const = 0;
  virtual void fill(nlohmann::ordered_json& json) const = 0;
};

inline constexpr std::array kAnalyses = {"steal", "exits", "stalls", "wakeups", "io"};

// Why the recording cannot answer that kind of analysis, with the fix; empty if it can.
std::string lack_for(const std::string& kind, const Recording& recording);

// Throws UsageError on a kind that is not in kAnalyses.
void require_analysis(const std::string& kind);
std::unique_ptr<Analysis> make_analysis(const std::string& kind, const VcpuModel& model,
                                        const AnalysisOptions& options);

// Each runs one analysis from start to end.
Findings analyze(const std::string& kind, const Recording& recording, TimeSpan range,
                 const AnalysisOptions& options);
std::string analyze_to_json(const std::string& kind, const Recording& recording, TimeSpan range,
                            const AnalysisOptions& options);

// Those of the kinds that the recording can answer, in one run of the model that `also` watches too.
std::vector<Findings> analyze_together(const std::vector<std::string>& kinds, VcpuModel& model,
                                       EventObserver& also, const VcpuModel::Reader& reader);

// The longest stall, and who stole the most, a line each. None if the recording cannot tell.
std::vector<std::string> top_findings(const Recording& recording);

}  // namespace tsync
