#pragma once

#include <optional>
#include <string>
#include <unordered_map>

#include "host/timeline/recording.h"

namespace tsync {

struct TaskOwner {
  std::string vm;
  std::optional<std::uint32_t> vcpu;  // none for a helper: the main loop, an I/O thread, a vhost worker
  std::int32_t process = 0;           // 0 if it is not known
};

// Which of the host's threads belong to which VM.
class TaskOwners {
 public:
  explicit TaskOwners(const Recording& recording);

  const TaskOwner* of(std::int32_t thread) const {
    const auto found = threads_.find(thread);
    return found == threads_.end() ? nullptr : &found->second;
  }
  const std::unordered_map<std::int32_t, TaskOwner>& all() const { return threads_; }

  // Leaves a thread that has an owner as it is.
  void add_vcpu(const std::string& vm, std::uint32_t number, std::int32_t thread);

 private:
  void add_vcpus(const std::string& vm, const std::vector<std::int32_t>& threads);

  std::unordered_map<std::int32_t, TaskOwner> threads_;
};

}  // namespace tsync
