#include "host/vm/follower.h"

#include "common/base/file.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "host/vm/address.h"
#include "host/vm/proc_facts.h"

namespace tsync {

// A VMM makes its VM and vCPUs soon after it starts, so only young processes are examined.
bool VmFollower::sees_change(std::int64_t now) {
  constexpr std::int64_t kYouth = 15 * kNsPerSecond;
  std::map<std::int32_t, std::int64_t> present;
  std::map<std::int32_t, std::vector<std::int32_t>> young;
  bool changed = false;
  for (const std::string& entry : list_folder(host_.root() + "/proc")) {
    const auto pid = parse_integer<std::int32_t>(entry);
    if (!pid) continue;
    auto known = first_seen_.extract(*pid);
    const std::int64_t since = known ? known.mapped() : listed_at_ ? now : now - kYouth;
    known ? void(present.insert(std::move(known))) : void(present.emplace(*pid, since));
    auto vm = now - since < kYouth ? host_.examine(*pid) : std::nullopt;
    if (!vm) continue;
    find_vcpus_by_guest_time(host_, *vm);
    changed = changed || !young_vcpus_.contains(*pid) || young_vcpus_[*pid] != vm->vcpu_threads;
    young[*pid] = vm->vcpu_threads;
  }
  for (const auto& [pid, since] : first_seen_) changed = changed || vms_.contains(pid);
  first_seen_ = std::move(present);
  young_vcpus_ = std::move(young);
  return changed;
}

std::optional<std::vector<Vm>> VmFollower::look(std::int64_t now) {
  constexpr std::int64_t kBetweenLists = 60 * kNsPerSecond;  // for what is plugged in, or made late
  if (!sees_change(now) && listed_at_ && now - *listed_at_ < kBetweenLists) return std::nullopt;
  listed_at_ = now;

  std::vector<Vm> vms = host_.list();
  std::set<std::string> taken;
  for (const Vm& vm : vms) {
    if (const auto known = vms_.find(vm.pid); known != vms_.end()) taken.insert(known->second.name);
  }
  std::map<std::int32_t, Vm> present;
  for (Vm& vm : vms) {
    const auto known = vms_.find(vm.pid);
    vm.name = known != vms_.end() ? known->second.name : distinct_name(address_of(vm).name, taken);
    find_vcpus_by_guest_time(host_, vm);
    present[vm.pid] = vm;
  }
  vms_ = std::move(present);
  return vms;
}

}  // namespace tsync
