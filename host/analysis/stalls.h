#pragma once

#include "host/analysis/analysis.h"
#include "host/analysis/tally.h"

namespace tsync {

struct StallsResult {
  struct Entry {
    VcpuRef vcpu;
    TimeSpan time;
    bool whole = false;
    std::string cause;  // the key of the state that took the most, or "throttled"
    GuestTask task;
    StallParts parts;
    bool was_waking = false;  // the task is the one that it was woken for
    std::string text;         // which its wording fills in

    static void fields(auto& self, auto&& field) {
      field("", self.vcpu);
      field("ts", self.time.first);
      field("duration_ns", self.time.length());
      field("whole", self.whole);
      field("cause", self.cause);
      field("exit_reason", self.parts.exit_reason);
      field("task", self.task);
      field("ns", self.parts.in_state);
      field("throttled_ns", self.parts.throttled);
      field("stolen_by", self.parts.thefts);
      field("text", self.text);
    }
  };

  std::vector<Entry> stalls;  // the longest first
  double unknown_share = 0;   // of all the vCPUs' time

  static void fields(auto& self, auto&& field) { field("stalls", self.stalls); }
};

class Stalls : public Observer {
 public:
  static constexpr const char* kName = "stalls";
  static constexpr const char* kTitle = "Longest stalls";
  static constexpr const char* kSummary = "the longest stretches in which a vCPU stood still, and why";
  static constexpr const char* kHolesFalsify =
      "may hide a stall, or look like one, so any length here may be too long";
  static std::string lack_in(const Recording& recording) { return lack_of_vcpus(recording); }

  Stalls(const Model& model, const AnalysisOptions& options) : model_(model), worst_(options.top) {}

  void on_span(const Vcpu&, const StateSpan& span) override {
    if (span.state == VcpuState::kUnknown) unknown_ += span.time.length();
  }
  void on_stall(const Vcpu& vcpu, const Stall& stall) override;
  StallsResult result() const;

 private:
  const Model& model_;
  Longest<Stall> worst_;
  HostDuration unknown_;
};

}  // namespace tsync
