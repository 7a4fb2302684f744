#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include "common/ftrace/description.h"
#include "common/tracedat/page.h"

namespace tsync {

// The names that need not be sent again. When there are too many, all are forgotten, and sent once more.
class ReportedNames {
 public:
  static constexpr std::size_t kMost = 1 << 16;  // twice what saved_cmdlines can hold

  // Of lines of "pid name", those that are news.
  std::string take_fresh(std::string_view lines);
  bool knows(std::int32_t pid) const { return names_.contains(std::to_string(pid)); }
  std::size_t size() const { return names_.size(); }

 private:
  std::map<std::string, std::string, std::less<>> names_;
};

// Reports each task's name once. The kernel's own list is short, and to read it holds a CPU and a lock that the
// scheduler takes, so names come from the trace's switches wherever those have them. Safe from any thread.
class TaskNames {
 public:
  // Where sched_switch keeps them.
  struct SwitchFormat {
    std::uint16_t id;
    std::array<std::uint32_t, 2> pid_at, name_at;
  };

  // What one reader has lately met, which saves it the lock.
  class Memory {
    friend TaskNames;
    struct Entry {
      std::int32_t pid = 0;
      std::array<char, 16> name{};
    };
    std::array<Entry, 1024> entries_;
  };

  TaskNames(std::optional<SwitchFormat> switches, MetadataSink sink)
      : switches_(switches), sink_(std::move(sink)) {}

  bool has_switches() const { return switches_.has_value(); }
  void report(std::string_view lines);
  void learn_from(std::string_view pages, const PageLayout& layout, Memory& memory);
  // Whether a task with no known name has logged an event since the last call.
  bool met_a_stranger() { return stranger_.exchange(false); }

 private:
  std::optional<SwitchFormat> switches_;
  MetadataSink sink_;
  std::mutex mutex_;
  ReportedNames reported_;
  std::atomic<bool> stranger_ = false;
};

}  // namespace tsync
