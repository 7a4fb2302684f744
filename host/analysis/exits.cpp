#include "host/analysis/exits.h"

#include "common/base/grow.h"

namespace tsync {

std::string Exits::lack_in(const Recording& recording) {
  if (recording.host() == nullptr || has_role(recording.host()->file(), Role::kKvmExit))
    return lack_of_vcpus(recording);
  return "the host's trace has no kvm_exit events; record with the default events, or add -e kvm";
}

void Exits::on_exit(const Vcpu& vcpu, const VcpuExit& exit) {
  Sums*& sums = grown_to(grown_to(by_vcpu_, vcpu.id), exit.reason);
  if (sums == nullptr) sums = &sums_[{vcpu.vm->name, exit.reason}];
  ++sums->count;
  if (exit.handling) sums->handling.add(exit.handling->count);
  sums->functions.add(model_.function_at(vcpu, exit.address), 1, Model::kNoFunction);
  sums->tasks.add(exit.guest_task, 1, TaskId::kUnknown);
}

ExitsResult Exits::result() const {
  ExitsResult result{.includes_waits = !model_.coverage().switches};
  for (const auto& [key, sums] : sums_) {
    auto& reason = result.exits.emplace_back(ExitsResult::Reason{key.first, model_.reasons().name(key.second),
                                                                 sums.count, Spread::of(sums.handling)});
    for (const auto& [name, count] : sums.functions.largest(top_))
      reason.functions.push_back({std::string(name), count});
    for (const auto& [task, count] : sums.tasks.largest(top_, model_.tasks().lasting_order()))
      reason.tasks.push_back({{TaskRef::to(model_, task)}, count});
  }
  std::stable_sort(result.exits.begin(), result.exits.end(), [](auto& a, auto& b) {
    return std::tie(a.guest, b.handling.total, b.count) < std::tie(b.guest, a.handling.total, a.count);
  });
  return result;
}

}  // namespace tsync
