#pragma once

#include <deque>

#include "host/timeline/event.h"
#include "host/timeline/recording.h"

namespace tsync {

inline constexpr std::string_view kAnotherVm = "another VM";
inline constexpr std::string_view kAHostTask = "a host task";

// Which machines a result may name, so that it can go to a tenant. All others appear under the pseudonyms
// above.
class Veil {
 public:
  Veil() = default;
  // With no names it hides nothing.
  Veil(const Recording& recording, std::vector<std::string> shown)
      : host_(recording.host()), shown_(std::move(shown)) {}

  bool hides_any() const { return !shown_.empty(); }
  bool shows(std::string_view machine) const;
  bool shows_host() const { return shows("host"); }

  // For a host's events, when those are shown. Each gives what may be said of the thread.
  std::string_view comm(const MachineFile& file, Pid thread) const;
  std::string_view vm_of(const Event& event) const;  // empty if it works for none
  // Points the event at a copy in `room` that has no name or address of a hidden VM, if it had one.
  void mask(Event& event, std::deque<std::string>& room) const;

 private:
  bool hides(Pid host_thread) const;

  const Host* host_ = nullptr;
  std::vector<std::string> shown_;
};

}  // namespace tsync
