#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "host/timeline/task_owners.h"

namespace tsync {

// Names tasks for people, from each file's list and from the switches that go by.
class TaskNames {
 public:
  explicit TaskNames(const Recording& recording) : owners_(recording), seen_(recording.machines().size()) {}

  void learn(const Machine& machine, std::int32_t task, std::string_view comm);
  TaskOwners& owners() { return owners_; }
  const TaskOwners& owners() const { return owners_; }

  std::string comm(const Machine& machine, std::int32_t task) const;  // unescaped
  // Printable: "backup-2044", and on the host "vm2 vCPU 0 (CPU 0/KVM-171)" or "vm2's worker-180".
  std::string label(const Machine& machine, std::int32_t task) const;

 private:
  TaskOwners owners_;
  std::vector<std::unordered_map<std::int32_t, std::string>> seen_;
};

}  // namespace tsync
