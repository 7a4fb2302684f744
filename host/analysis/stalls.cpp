#include "host/analysis/stalls.h"

namespace tsync {
namespace {

std::string main_cause(const Stall& stall) {
  const auto state = static_cast<VcpuState>(std::max_element(stall.in_state.begin(), stall.in_state.end()) -
                                            stall.in_state.begin());
  return is_runnable(state) && stall.throttled > stall.in_state.runnable() / 2 ? "throttled"
                                                                               : kStateKeys[raw(state)];
}

}  // namespace

void Stalls::on_stall(const Vcpu&, const Stall& stall) {
  if (worst_.would_keep(stall.time.length()) && !stall.harmless()) worst_.add(stall.time.length(), stall);
}

StallsResult Stalls::result() const {
  StallsResult result{.unknown_share = unknown_.share_of(model_.span().length() * model_.vcpus().size())};
  for (const Stall& stall : worst_.sorted()) {
    result.stalls.push_back({VcpuRef::to(model_.vcpu(stall.vcpu)),
                             stall.time,
                             stall.followed_by != VcpuState::kUnknown,
                             main_cause(stall),
                             {TaskRef::to(model_, stall.victim)},
                             StallParts::of(model_, stall),
                             stall.woken_for});
  }
  return result;
}

}  // namespace tsync
