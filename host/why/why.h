#pragma once

#include "host/why/demand.h"
#include "host/why/ledger.h"
#include "host/why/result.h"

namespace tsync {

// Runs every detector over one pass of the model, and ranks what they find.
class Why : public Observer {
 public:
  static constexpr const char* kName = "why";
  static constexpr const char* kTitle = "Why";
  static constexpr const char* kSummary = "the cause of each stall, as 'tsync-host why' tells it";
  static constexpr const char* kHolesFalsify =
      "may hide a stall, or look like one, so any finding here may be wrong";
  static constexpr bool kTakesTasks = true;
  static std::string lack_in(const Recording& recording);

  Why(const Model& model, const AnalysisOptions& options);

  bool needs_waits() const override { return true; }
  void on_span(const Vcpu& vcpu, const StateSpan& span) override;
  void on_stall(const Vcpu& vcpu, const Stall& stall) override;
  void on_exit(const Vcpu& vcpu, const VcpuExit& exit) override;
  void on_task(const Machine& machine, CpuId cpu, HostTime time, TaskId task) override;
  void on_wait(const WaitRef& wait) override;
  void on_event(const Event& event, const Meaning& meaning) override;
  void on_end() override;
  why::Result result() const;

 private:
  using Listeners = std::vector<why::Detector*>;
  struct LogLine {
    HostTime time;
    const Machine* machine;
    std::string text;
  };

  bool asks_about(const Vcpu& vcpu) const {
    return desk_.options.guest.empty() || vcpu.vm->name == desk_.options.guest;
  }
  void settle(HostTime filed_before);
  // In explain.cpp.
  why::Finding explain(const why::Ledger::Sums& sums) const;

  const Model& model_;
  why::Desk desk_;
  why::Ledger ledger_{desk_};
  why::Demand demand_{desk_};
  std::vector<std::unique_ptr<why::Detector>> detectors_;
  std::array<std::array<Listeners, kRoleCount>, 2> to_events_;  // the host's, and the guests'
  std::array<Listeners, kStateKeys.size()> to_spans_;
  Listeners to_stalls_, to_exits_, to_waits_, to_tasks_;
  std::vector<HostDuration> unseen_;  // by vCPU
  HostDuration longest_stall_;
  std::vector<LogLine> log_;
};

}  // namespace tsync
