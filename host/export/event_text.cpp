#include "host/export/event_text.h"

namespace tsync {

EventText::EventText(const Recording& recording, const Veil& veil) {
  for (const auto& file : recording.files()) frames_.emplace_back(*file);
  for (const Guest& guest : recording.guests()) {
    for (const Guest::Part& part : guest.parts) {
      for (const Pid thread : veil.shows(guest.name) ? part.threads : ThreadSet())
        guest_of_thread_.try_emplace(thread, part.file);
    }
  }
  if (guest_of_thread_.empty()) return;
  exit_ = recording.host()->file().catalog().by_name("kvm_exit");
  if (exit_ != nullptr)
    exit_address_ = exit_->field("guest_rip") != nullptr ? exit_->field("guest_rip") : exit_->field("vcpu_pc");
}

const Symbol* EventText::find_guest_function(const Event& exit) const {
  const auto guest = guest_of_thread_.find(exit.pid());
  return guest == guest_of_thread_.end() ? nullptr
                                         : guest->second->symbols().find(exit_address_->bits(exit.payload()));
}

void EventText::write(const Event& event, TextBuffer& out) const {
  if (!is_stack(*event.format)) return event.file().catalog().write(*event.format, event.payload(), out);
  thread_local std::vector<std::uint64_t> addresses;
  stack_addresses(event, addresses);
  for (const std::uint64_t address : addresses) {
    out.put("\t=> ");
    write_frame(event, address, out);
    out.put('\n');
  }
}

}  // namespace tsync
