#pragma once

#include <map>
#include <set>

#include "host/analysis/vcpu_model.h"

namespace tsync {

// Tells for which vCPU a VM's helper thread raises a device's interrupt. The event names only an
// APIC id, which every VM has, so one raised by a thread of no known VM is left out.
class RaisedIrqs {
 public:
  explicit RaisedIrqs(const VcpuModel& model) : model_(model) {}

  // Takes every event of the host. Null unless it is such an interrupt.
  const Vcpu* take(const Event& event, const Meaning& meaning) {
    if (meaning.role == Role::kKvmEntry) {
      const Vcpu* vcpu = model_.vcpu_on(event.pid());
      if (vcpu != nullptr && known_.insert(vcpu).second) by_apic_[{vcpu->guest, meaning.id(event, 0)}] = vcpu;
    }
    if (meaning.role != Role::kIrqAccepted) return nullptr;
    const TaskOwner* owner = model_.names().owners().of(event.pid());
    if (owner == nullptr || owner->vcpu) return nullptr;
    const auto found = by_apic_.find({owner->vm, meaning.id(event, 0)});
    return found == by_apic_.end() ? nullptr : found->second;
  }

 private:
  const VcpuModel& model_;
  std::set<const Vcpu*> known_;
  std::map<std::pair<std::string, std::int32_t>, const Vcpu*> by_apic_;
};

}  // namespace tsync
