#pragma once

#include "host/analysis/analysis.h"
#include "host/analysis/crowding.h"

namespace tsync {

struct StealResult {
  struct Victim {
    GuestTask task;
    HostDuration length;

    static void fields(auto& self, auto&& field) {
      field("", self.task);
      field("ns", self.length);
    }
  };

  struct Account {
    VcpuRef vcpu;
    bool has_guest_trace = false;
    StateTimes in_state{};
    HostDuration throttled;
    Throttle throttle = Throttle::kNone;
    std::vector<Taken> thieves;
    std::vector<Victim> victims;
    std::vector<Taken> crowders;
    std::optional<HostDuration> counted;  // stolen, by the kernel's own counter, which needs no events

    static void fields(auto& self, auto&& field) {
      field("", self.vcpu);
      field("ns", self.in_state);
      field("throttled_ns", self.throttled);
      field("stolen_by", self.thieves);
      field("stolen_from", self.victims);
      field("crowded_by", self.crowders);
      field("counted_stolen_ns", self.counted);
    }
  };

  HostDuration span;
  std::vector<Account> vcpus;
  std::vector<std::string> not_recorded;  // the states that these events cannot measure

  static void fields(auto& self, auto&& field) {
    field("vcpus", self.vcpus);
    field("not_recorded", self.not_recorded);
  }
};

class Steal : public Observer {
 public:
  static constexpr const char* kName = "steal";
  static constexpr const char* kTitle = "Stolen time";
  static constexpr const char* kSummary =
      "each vCPU's time by state, who took it, and which guest tasks it held up";
  static constexpr const char* kHolesFalsify =
      "counts as the state before it, so every share here, the guest's above all, may be wrong";
  static std::string lack_in(const Recording& recording) { return lack_of_vcpus(recording); }

  Steal(const Model& model, const AnalysisOptions& options)
      : model_(model), top_(options.top), crowding_(model) {}

  void on_task(const Machine& machine, CpuId cpu, HostTime time, TaskId task) override;
  void on_span(const Vcpu& vcpu, const StateSpan& span) override;
  void on_stall(const Vcpu& vcpu, const Stall& stall) override;
  StealResult result() const;

 private:
  struct Sums {
    StateTimes in_state{};
    HostDuration throttled;
    Throttle throttle = Throttle::kNone;
    Tally<TaskId> thieves, crowders, victims;
  };

  const Model& model_;
  std::size_t top_;
  Crowding crowding_;
  std::vector<Sums> vcpus_;
};

}  // namespace tsync
