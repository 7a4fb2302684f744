#pragma once

#include <deque>

#include "host/timeline/recording.h"
#include "host/timeline/stacks.h"
#include "host/timeline/veil.h"

namespace tsync {

// What takes more than an event's own format to tell. Safe from any thread.
class EventText {
 public:
  explicit EventText(const Recording& recording, const Veil& veil = {});

  // The event's text as its print format gives it, or a stack's frames. Unescaped.
  void write(const Event& event, TextBuffer& out) const;
  void write_frame(const Event& stack, std::uint64_t address, TextBuffer& out) const {
    frames_[stack.file().index()].write(stack, address, out);
  }

  // For a host's kvm_exit: the guest's kernel function in which it happened, or null.
  const Symbol* guest_function(const Event& event) const {
    return event.format == exit_ && exit_address_ != nullptr ? find_guest_function(event) : nullptr;
  }

 private:
  const Symbol* find_guest_function(const Event& exit) const;

  std::deque<FrameNames> frames_;
  const EventFormat* exit_ = nullptr;
  const Field* exit_address_ = nullptr;
  std::unordered_map<Pid, const MachineFile*> guest_of_thread_;
};

}  // namespace tsync
