#pragma once

#include <map>
#include <set>

#include "common/base/grow.h"
#include "host/model/model.h"

namespace tsync {

// Tells for which vCPU a VM's helper thread raises a device's interrupt. The event names only an
// APIC id, which every VM has, so one raised by a thread of no known VM is left out.
class RaisedIrqs {
 public:
  explicit RaisedIrqs(const Model& model) : model_(model) {}

  // Takes every event of the host. Null unless it is such an interrupt.
  const Vcpu* take(const Event& event, const Meaning& meaning) {
    if (meaning.role == Role::kKvmEntry) {
      const Vcpu* vcpu = model_.vcpu_of(event);
      if (vcpu != nullptr && !std::exchange(grown_to(known_, vcpu->id), true))
        by_apic_[{vcpu->vm, meaning.number(event, 0)}] = vcpu;
    }
    if (meaning.role != Role::kIrqAccepted) return nullptr;
    const ThreadOwner& owner = model_.tasks()[model_.task_of(event)].owner;
    if (owner.vm == nullptr || owner.vcpu) return nullptr;
    const auto found = by_apic_.find({owner.vm, meaning.number(event, 0)});
    return found == by_apic_.end() ? nullptr : found->second;
  }

  // The same, for those to whom the VM is enough. On arm64 no more is known.
  const HostedVm* take_for_vm(const Event& event, const Meaning& meaning) {
    if (const Vcpu* target = take(event, meaning)) return target->vm;
    if (meaning.role != Role::kIrqRaised) return nullptr;
    const ThreadOwner& owner = model_.tasks()[model_.task_of(event)].owner;
    return owner.vcpu ? nullptr : owner.vm;
  }

 private:
  const Model& model_;
  std::deque<bool> known_;  // by vCPU
  std::map<std::pair<const HostedVm*, std::int64_t>, const Vcpu*> by_apic_;
};

}  // namespace tsync
