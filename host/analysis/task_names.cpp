#include "host/analysis/task_names.h"

#include "common/base/cpus.h"
#include "common/base/text.h"
#include "host/analysis/vcpu_state.h"

namespace tsync {

void TaskNames::learn(const Machine& machine, std::int32_t task, std::string_view comm) {
  constexpr std::size_t kMostNames = 1 << 18;
  constexpr std::size_t kLongestComm = 15;
  auto& seen = seen_[machine.index];
  if (task > 0 && seen.size() < kMostNames && machine.task_name(task) == Machine::kNameless)
    seen[task] = comm.substr(0, kLongestComm);
}

std::string TaskNames::comm(const Machine& machine, std::int32_t task) const {
  const auto found = seen_[machine.index].find(task);
  return std::string(found != seen_[machine.index].end() ? found->second : machine.task_name(task));
}

std::string TaskNames::label(const Machine& machine, std::int32_t task) const {
  if (task == kIdleTask) return "(idle)";
  if (task == kBlurredTask) return "(the sync bound is too wide to tell)";
  if (task < 0) return "(unknown)";
  const std::string name = comm(machine, task);
  std::string plain = fmt::format("{}-{}", printable(name), task);
  if (!machine.is_host) return plain;
  const TaskOwner* owner = owners_.of(task);
  if (owner == nullptr) return qemu_vcpu_number(name) ? "another VM's vCPU (" + plain + ")" : plain;
  return owner->vcpu ? fmt::format("{} vCPU {} ({})", owner->vm, *owner->vcpu, plain)
                     : fmt::format("{}'s {}", owner->vm, plain);
}

}  // namespace tsync
