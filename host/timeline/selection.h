#pragma once

#include <string>
#include <vector>

#include "common/base/cpus.h"
#include "host/timeline/event.h"
#include "host/timeline/recording.h"
#include "host/timeline/veil.h"

namespace tsync {

// Which events to read. An empty list selects all.
struct Selection {
  TimeSpan range = TimeSpan::all();  // both ends inclusive
  std::vector<std::string> machines;
  CpuList cpus;
  std::vector<std::string> tasks;   // a pid, a name or NAME-PID; names take wildcards
  std::vector<std::string> events;  // as EventChoice's patterns

  bool any_clock = false;  // also the instances that do not share the timeline
  bool veiled = false;     // the host's events give nothing away of the VMs that are not selected

  bool skims = false;  // it does not unpack, and so does not check, a chunk that says it has none of the events

  // For rare events, of all the time before then.
  static Selection skimming(std::vector<std::string> events, HostTime before) {
    return {.range = {HostTime::min(), before - HostDuration{1}}, .events = std::move(events), .skims = true};
  }
  bool takes_all_until_its_end() const;
  Veil veil(const Recording& recording) const {
    return {recording, veiled ? machines : std::vector<std::string>()};
  }
  bool selects(const Stream& stream) const;
  // Throws if a machine, a task or an event is not in the recording, and lists those that are.
  void validate(const Recording& recording) const;
};

bool task_matches(const std::vector<std::string>& tasks, Pid pid, const std::string& name);

// Applies the tasks and events of a selection. Lost events always pass, since they might have been
// wanted, and a stack goes with its event.
class EventFilter {
 public:
  explicit EventFilter(const Selection& selection);

  bool needed() const { return !tasks_.empty() || !events_.empty(); }
  bool passes(const Event& event);

 private:
  struct Verdicts {
    std::vector<std::optional<bool>> formats;
    std::unordered_map<Pid, bool> pids;
  };

  std::vector<std::string> tasks_;
  std::vector<EventChoice> events_;
  std::vector<Verdicts> files_;
  std::vector<bool> last_passed_;  // by stream
};

}  // namespace tsync
