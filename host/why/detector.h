#pragma once

#include <chrono>
#include <functional>
#include <memory>

#include "host/analysis/analysis.h"
#include "host/why/clues.h"
#include "host/why/running_total.h"

namespace tsync::why {

using namespace std::chrono_literals;

// What the detectors share, and where they hand their losses in. Its timeline must have a rate.
class Desk {
 public:
  Desk(const Model& own, const AnalysisOptions& asked) : model(own), options(asked), clues(own) {}

  HostDuration length(std::chrono::nanoseconds time) const { return *model.unit().of(time); }
  // An exit that takes this long is explained by itself; shorter ones count only in numbers.
  HostDuration long_exit() const { return length(2ms); }
  bool asks_about(TaskId guest_task) const;
  void file(Loss loss);

  void note(const Vcpu& vcpu, const StateSpan& span);
  // How much of a span that is over the vCPU spent held up or unseen, or idle.
  HostDuration absent(const Vcpu& vcpu, TimeSpan span) const;
  HostDuration idle(const Vcpu& vcpu, TimeSpan span) const;
  CpuId halted_on(const Vcpu& vcpu) const {
    return raw(vcpu.id) < totals_.size() ? totals_[raw(vcpu.id)].halted_on : CpuId{};
  }
  // The quota that may have throttled it at any time, for all that the trace shows; or null.
  const CpuQuota* unseen_quota(const Vcpu& vcpu) const;
  // Whether the guest's events are placed well enough to compare a span of that length with the host's.
  bool sync_resolves(const Vcpu& vcpu, HostDuration span) const;
  // Equal for tasks that an operator would take for one.
  std::uint64_t group_of(TaskId task);

  const Model& model;
  const AnalysisOptions options;
  Clues clues;
  std::deque<std::pair<HostTime, Loss>> filed;  // and when

 private:
  struct Totals {
    RunningTotal absent;
    RunningTotal idle;
    CpuId halted_on{};
  };

  HostDuration total(const Vcpu& vcpu, TimeSpan span, bool of_idle) const;

  std::vector<Totals> totals_;
  std::vector<std::uint64_t> groups_;
};

// Finds the losses of one cause, or of a few that look alike. It hears only what it asks for.
class Detector : public Observer {
 public:
  struct Interests {
    std::vector<Role> host_events;
    std::vector<Role> guest_events;
    std::vector<VcpuState> spans;
    bool stalls = false;  // those that are long, or have stolen time
    bool exits = false;
    bool waits = false;
    bool host_tasks = false;
  };

  Detector(Desk& desk, Interests wanted) : interests(std::move(wanted)), desk_(desk), model_(desk.model) {}

  // Sees each loss a while after it was filed. It may take from it, and pass on what it took.
  virtual void review(Loss&, std::vector<Loss>& /*taken*/) {}

  const Interests interests;

 protected:
  Desk& desk_;
  const Model& model_;
};

using MakeDetector = std::unique_ptr<Detector>(Desk& desk);
MakeDetector stolen_cpu, long_exits, exit_storms, async_faults, stuck_vcpus, slow_requests, guest_cpu,
    late_timers, sibling_vcpus, one_tasks_share;

// In the order in which they review.
inline constexpr std::array kDetectors = {stolen_cpu,    long_exits,     exit_storms, async_faults,
                                          stuck_vcpus,   slow_requests,  guest_cpu,   late_timers,
                                          sibling_vcpus, one_tasks_share};

// What /proc said of the vCPU's thread in that time, or null.
const ThreadSample* sample_within(const Model& model, Pid thread, TimeSpan time);
// For a sample of a thread that slept throughout that time. None if it was only halted.
std::optional<Blame> blame_for_sleep(const Model& model, const Vcpu& vcpu, const ThreadSample& sample,
                                     TimeSpan time);

// "backup.service", or the cgroup of a pod. Empty for a login session and the like, whose tasks are unrelated.
std::string_view unit_of(std::string_view cgroup);

}  // namespace tsync::why
