#pragma once

#include <atomic>
#include <string>

#include "common/base/workers.h"

namespace tsync {

// Runs the operator's command for each incident, one at a time and for a minute at most. The folder is its last
// argument, and never part of its text.
class Hook {
 public:
  explicit Hook(std::string command) : command_(std::move(command)) {}
  // Of those that have not begun, only the last still runs.
  ~Hook() { ending_ = true; }

  void run(const std::string& folder);
  std::uint64_t failures() const { return failures_; }

 private:
  void run_now(const std::string& folder) const;

  std::string command_;
  std::atomic<std::size_t> waiting_ = 0;
  std::atomic<std::uint64_t> failures_ = 0;
  std::atomic<bool> ending_ = false;
  Workers worker_{1};
};

}  // namespace tsync
