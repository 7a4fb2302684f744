#include "host/timeline/task_owners.h"

#include "common/base/text.h"

namespace tsync {

TaskOwners::TaskOwners(const Recording& recording) {
  constexpr std::size_t kLongestName = 64;
  if (recording.host() == nullptr) return;
  const TraceHeader& host = recording.host()->header();
  const auto name_of = [](const std::string& name, std::int32_t id) {
    return name.empty() ? fmt::format("vm@{}", id) : printable(name.substr(0, kLongestName));
  };
  for (const Machine* guest : recording.guests()) add_vcpus(guest->name, guest->vcpu_threads);
  for (const GuestEntry& guest : host.guests) {
    if (!guest.threads.empty()) add_vcpus(name_of(guest.name, guest.threads[0]), guest.threads);
  }
  if (!host.annex) return;
  for (const VmThreads& vm : host.annex->vms) {
    const std::string name = name_of(vm.name, vm.pid);
    add_vcpus(name, vm.vcpus);
    for (const auto* threads : {&vm.helpers, &vm.vcpus}) {
      for (const auto thread : *threads) {
        if (thread > 0) threads_.try_emplace(thread, TaskOwner{name}).first->second.process = vm.pid;
      }
    }
  }
}

void TaskOwners::add_vcpu(const std::string& vm, std::uint32_t number, std::int32_t thread) {
  if (thread > 0) threads_.try_emplace(thread, TaskOwner{vm, number});
}

void TaskOwners::add_vcpus(const std::string& vm, const std::vector<std::int32_t>& threads) {
  for (std::uint32_t number = 0; number < threads.size(); ++number) add_vcpu(vm, number, threads[number]);
}

}  // namespace tsync
