#pragma once

#include "host/analysis/journeys.h"
#include "host/analysis/raised_irqs.h"
#include "host/analysis/timer_dues.h"

namespace tsync {

struct WakeupsResult : JourneysResult {
  std::vector<std::string> tasks;  // that were asked for
  bool timers_known = true;  // false on a timeline with no rate, where a timer's due time cannot be placed
};

class Wakeups : public Observer {
 public:
  static constexpr const char* kName = "wakeups";
  static constexpr const char* kTitle = "Wake-ups";
  static constexpr const char* kSummary = "each leg of the guest's wake-ups; record with --profile rt";
  static constexpr const char* kHolesFalsify =
      "may join one wake-up to a later one's end, so any leg here may be too long";
  static constexpr bool kTakesTasks = true;
  static std::string lack_in(const Recording& recording) {
    return lack_in_guests(recording, {Role::kTimerStart, Role::kTimerEntry, Role::kWaking},
                          "hrtimer_start, hrtimer_expire_entry, sched_waking", "rt");
  }

  Wakeups(const Model& model, const AnalysisOptions& options);

  void on_span(const Vcpu& vcpu, const StateSpan& span) override { history_.add(vcpu, span); }
  void on_event(const Event& event, const Meaning& meaning) override;
  WakeupsResult result() const { return {journeys_.result(), tasks_, model_.unit().is_nanosecond()}; }

 private:
  struct Cpu {
    std::optional<HostTime> raised;   // the earliest device interrupt that it has not yet handled
    std::optional<HostTime> handler;  // the latest interrupt's entry, until the next switch
    std::optional<HostTime> cause;    // when that was raised, or the timer that now runs was due
    int depth = 0;
  };
  struct Pending {
    HostTime start;
    std::vector<Journey::Leg> legs;  // as far as the waking
    bool from_task = false;
    const Vcpu* waker = nullptr;
    HostTime queued;
  };
  struct GuestState {
    TimerDues timers;
    std::unordered_map<Pid, Pending> pending;
  };

  void take_guest(const Event& event, const Meaning& meaning, const Vcpu& vcpu);
  void reach_handler(Journey& journey, const Vcpu& vcpu, HostTime handler) const;
  Pending begin(HostTime time, const Cpu& cpu, const Vcpu& vcpu) const;
  void finish(Pending& pending, const Event& event, const Cpu& cpu, const Vcpu& vcpu);

  const Model& model_;
  std::vector<std::string> tasks_;
  RaisedIrqs raised_;
  SpanHistory history_;
  Journeys journeys_;
  std::vector<Cpu> cpus_;           // by vCPU
  std::vector<GuestState> guests_;  // by file
};

}  // namespace tsync
