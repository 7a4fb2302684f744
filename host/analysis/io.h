#pragma once

#include "host/analysis/disk_requests.h"

namespace tsync {

struct IoResult : JourneysResult {};

class Io : public Observer {
 public:
  static constexpr const char* kName = "io";
  static constexpr const char* kTitle = "Disk requests";
  static constexpr const char* kSummary = "each leg of the guest's disk requests; record with --profile io";
  static constexpr const char* kHolesFalsify =
      "may hide a request's end, so one here may seem too long, or never to complete";
  static std::string lack_in(const Recording& recording) {
    return lack_in_guests(recording, {Role::kBlockIssue, Role::kBlockComplete},
                          "block_rq_issue, block_rq_complete", "io");
  }

  Io(const Model& model, const AnalysisOptions& options)
      : model_(model),
        requests_(model, [this](DiskRequests::Done& done) { add(done); }),
        journeys_(kIoLegs, options.top) {}

  void on_span(const Vcpu& vcpu, const StateSpan& span) override { history_.add(vcpu, span); }
  void on_event(const Event& event, const Meaning& meaning) override { requests_.take(event, meaning); }
  void on_end() override { requests_.finish(); }
  IoResult result() const { return {journeys_.result()}; }

 private:
  void add(DiskRequests::Done& done);

  const Model& model_;
  DiskRequests requests_;
  SpanHistory history_;
  Journeys journeys_;
};

}  // namespace tsync
