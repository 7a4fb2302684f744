#pragma once

#include <array>
#include <unordered_map>

#include "common/base/ids.h"

namespace tsync {

// A map that is asked for the same few pids millions of times. Its values never move.
template <class Value>
class PidMap {
 public:
  Value* find(Pid pid) {
    Recent& recent = slot_of(pid);
    if (recent.pid != pid) {
      const auto found = all_.find(pid);
      recent = {pid, found == all_.end() ? nullptr : &found->second};
    }
    return recent.value;
  }
  const Value* peek(Pid pid) const {
    const auto found = all_.find(pid);
    return found == all_.end() ? nullptr : &found->second;
  }

  Value& operator[](Pid pid) {
    if (Value* value = find(pid)) return *value;
    return *(slot_of(pid).value = &all_[pid]);
  }
  void erase(Pid pid) {
    all_.erase(pid);
    slot_of(pid) = {pid, nullptr};
  }
  std::size_t size() const { return all_.size(); }

 private:
  struct Recent {
    Pid pid = Pid::kUnknown;
    Value* value = nullptr;
  };

  Recent& slot_of(Pid pid) { return recent_[static_cast<std::uint32_t>(raw(pid)) % recent_.size()]; }

  std::unordered_map<Pid, Value> all_;
  std::array<Recent, 256> recent_;
};

}  // namespace tsync
