#pragma once

#include <functional>

#include "host/vm/follower.h"
#include "host/watch/round.h"
#include "host/watch/status.h"
#include "host/watch/tiers.h"

namespace tsync {

// For the process of a watcher, before any thread starts: it gives way to the VMs, and may open their many
// files.
void prepare_to_watch();

// Follows every VM by its counters, and turns their trips into episodes, verdicts and incidents. It is for one
// thread, and step() waits for neither the disk nor a VM, so that saving one incident hides no other.
class Watcher {
 public:
  Watcher(Kernel& kernel, WatchSettings settings, std::function<void(const Incident&)> on_incident);

  // Returns whether it closed a second.
  bool step();
  std::int64_t next_step() const { return next_step_; }
  // Judges what has tripped so far, and waits for that.
  void finish();
  // Whether another thread still has work of ours.
  bool is_busy() const { return !judging_.empty() || listing_.valid() || tiers_.is_starting(); }

  // By name, with those that have lately gone.
  std::vector<const VmStatus*> vms() const;
  WatchHealth health() const;

 private:
  struct Watched : VmStatus {
    std::optional<VmCounters> counters;
    std::optional<Triggers> triggers;
    std::shared_ptr<Episode> episode;
    std::int64_t gone_at = 0;
    double usual_demand = 0;  // CPUs
    double saves_left = 0;
    std::int64_t looks_in_vain = 0;  // close ones, in a row; after each it is spared for longer
    std::int64_t spared_until = 0;
  };

  // In watcher.cpp.
  void follow(const std::vector<Vm>& running, std::int64_t now);
  void forget_old_vms(std::int64_t now);
  void close_second(std::int64_t now);

  // In episodes.cpp.
  Round::Case* case_of(const Watched& watched);
  bool may_be_our_doing(const Watched& watched, const Trip& trip);
  void take_trips(Watched& watched, std::int64_t now);
  Round::Case& open_case(Watched& watched, const Trip& trip, std::int64_t now);
  void note_state(const Watched& watched, Round::Case& own, const Trip& trip, std::int64_t now);
  void book(Watched& watched, const VmSecond& before, std::int64_t now);
  void aim_close_look(std::int64_t now);
  void close_round();
  void take_verdict(Round::Case& own, std::int64_t now);
  void advance_rounds(std::int64_t now);

  Kernel& kernel_;
  const WatchSettings settings_;
  std::function<void(const Incident&)> on_incident_;
  const VmDirectory host_;
  IncidentStore store_;
  VmFollower follower_;
  HostCounters host_counters_;
  Tiers tiers_;

  std::map<std::string, Watched> watched_;
  std::vector<Trip> trips_;
  std::shared_ptr<Round> round_;
  std::deque<std::pair<std::shared_ptr<Round>, std::future<void>>> judging_;
  std::future<std::optional<std::vector<Vm>>> listing_;
  WatchHealth health_;
  bool has_listed_ = false;
  std::int64_t poll_cost_ = 0;
  std::int64_t next_step_ = 0;
  std::int64_t next_second_ = 0;
  std::int64_t next_listing_ = 0;
  std::int64_t next_expiry_ = 0;

  Workers lister_{1};  // a VMM that is short of memory can hold up whoever reads its command line
  Workers judge_{1};
};

}  // namespace tsync
