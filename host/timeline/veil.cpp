#include "host/timeline/veil.h"

#include <array>

#include "common/base/cpus.h"
#include "common/base/text.h"

namespace tsync {
namespace {

// Of a hidden VM's KVM events, these tell what the host did, and nothing of the guest.
constexpr std::array kHarmlessFields = {"vcpu_id", "exit_reason", "isa",    "esr_ec", "ret", "reason",
                                        "errno",   "ns",          "waited", "valid",  "load"};

// The field that says whose name a field of text is, or null for the event's own thread.
const Field* subject_of(const EventFormat& format, const Field& text) {
  const Field* sibling =
      text.name.ends_with("_comm") ? format.field(text.name.substr(0, text.name.size() - 4) + "pid") : nullptr;
  return sibling != nullptr ? sibling : format.field("pid");
}

}  // namespace

bool Veil::shows(std::string_view machine) const { return shown_.empty() || contains(shown_, machine); }

bool Veil::hides(Pid thread) const {
  if (shown_.empty()) return false;
  const ThreadOwner* owner = host_->owner_of(thread);
  return owner != nullptr ? !shows(owner->vm->name)
                          : vcpu_number_in(host_->file().task_name(thread)).has_value();
}

std::string_view Veil::comm(const MachineFile& file, Pid thread) const {
  return file.machine().as_guest() == nullptr && hides(thread) ? kAnotherVm : file.task_name(thread);
}

std::string_view Veil::vm_of(const Event& event) const {
  const ThreadOwner* owner = event.of_guest() ? nullptr : host_->owner_of(event.pid());
  return owner == nullptr ? "" : shows(owner->vm->name) ? std::string_view(owner->vm->name) : kAnotherVm;
}

void Veil::mask(Event& event, std::deque<std::string>& room) const {
  if (event.of_guest() || event.is_missed()) return;
  const EventFormat& format = *event.format;
  const Event original = event;
  const auto overwrite = [&](std::string_view part, std::string_view text) {
    if (part.empty()) return;
    if (event.data == original.data) event.data = room.emplace_back(original.payload()).data();
    char* at = room.back().data() + (part.data() - original.data);
    std::fill_n(at, part.size(), '\0');
    text.copy(at, part.size() - 1);
  };
  const bool of_hidden = hides(event.pid());
  if (of_hidden && format.kind == EventFormat::Kind::kUserStack)
    return overwrite(original.payload().substr(kCommonFieldsSize), {});
  // A thread of no known VM may work for any.
  const bool of_kvm =
      format.system.starts_with("kvm") && (of_hidden || host_->owner_of(event.pid()) == nullptr);
  for (const Field& field : format.fields) {
    if (of_kvm && !contains(kHarmlessFields, field.name)) {
      overwrite(field.bytes(original.payload()), {});
    } else if (field.kind == Field::Kind::kText && (field.name.ends_with("comm") || field.name == "filename" ||
                                                    field.name == "buf" || field.name.ends_with("path"))) {
      const Field* subject = subject_of(format, field);
      if (subject != nullptr ? hides(Pid{static_cast<std::int32_t>(subject->integer(original.payload()))})
                             : of_hidden)
        overwrite(field.bytes(original.payload()), kAnotherVm);
    }
  }
}

}  // namespace tsync
