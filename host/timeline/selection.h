#pragma once

#include <string>
#include <vector>

#include "common/base/cpus.h"
#include "host/timeline/event.h"
#include "host/timeline/recording.h"

namespace tsync {

// Which events to read. An empty list selects all.
struct Selection {
  std::int64_t from = INT64_MIN;  // inclusive
  std::int64_t to = INT64_MAX;    // inclusive
  std::vector<std::string> machines;
  CpuList cpus;
  std::vector<std::string> tasks;   // a pid, a name or NAME-PID; names take wildcards
  std::vector<std::string> events;  // as EventChoice's patterns

  bool operator==(const Selection&) const = default;
  bool selects(const Stream& stream) const;
  // Throws if a machine or an event is not in the recording, and lists those that are.
  void validate(const Recording& recording) const;
};

bool task_matches(const std::vector<std::string>& tasks, std::int32_t pid, const std::string& name);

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
    std::unordered_map<std::int32_t, bool> pids;
  };

  std::vector<std::string> tasks_;
  std::vector<EventChoice> events_;
  std::vector<Verdicts> machines_;
  std::vector<bool> last_passed_;  // by stream
};

}  // namespace tsync
