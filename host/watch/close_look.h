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

  // Saves if it was tracing when that began, or that goes on. Returns the save's number.
  std::optional<std::size_t> save(const Trip& trip);
  // For another thread. Empty if nothing came of it.
  std::string await_folder(std::size_t save) const;

 private:
  Kernel& kernel_;
  std::string vm_;
  std::string folder_;
  std::int64_t began_;
  std::atomic<std::int64_t> tracing_since_ = INT64_MAX;
  std::optional<Session> session_;
};

}  // namespace tsync
