#pragma once

#include <atomic>

#include "host/session/session.h"
#include "host/watch/settings.h"

namespace tsync {

// The third tier: a flight recorder with all the default events, for one VM and its agent, if that answers.
// Its destructor is slow.
class CloseLook {
 public:
  CloseLook(Kernel& kernel, const WatchSettings& settings, const Vm& vm, bool asks_agent, std::string folder);
  ~CloseLook();

  const std::string& vm() const { return vm_; }
  std::int64_t began() const { return began_; }
  bool over() const { return session_->status().over(); }

  std::int64_t tracing_since() const { return tracing_since_; }  // INT64_MAX until then

  // Saves if it was tracing when that began, or that goes on. Returns the number of earlier saves.
  std::optional<std::size_t> save(const Trip& trip);
  // For another thread: waits for the saves that have been asked for, and gives all but the first few.
  std::vector<std::string> await_folders(std::size_t earlier) const;

 private:
  Kernel& kernel_;
  std::string vm_;
  std::string folder_;
  std::int64_t began_;
  std::atomic<std::int64_t> tracing_since_ = INT64_MAX;
  std::atomic<std::size_t> asked_ = 0;
  std::optional<Session> session_;
};

}  // namespace tsync
