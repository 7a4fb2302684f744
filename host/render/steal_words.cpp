#include "common/base/text.h"
#include "host/render/phrases.h"
#include "host/render/words.h"

namespace tsync {
namespace {

using Account = StealResult::Account;

std::string main_taker(const Account& worst, TimeUnit unit) {
  const Taken* thief = worst.thieves.empty() ? nullptr : worst.thieves.data();
  if (worst.throttled > (thief != nullptr ? thief->length : HostDuration{}))
    return fmt::format("{} of it to {}", describe_length(worst.throttled, unit),
                       describe_throttle(worst.throttle));
  if (thief == nullptr) return "to no task";
  if (thief->task.vm == worst.vcpu.guest && !worst.crowders.empty() &&
      worst.crowders[0].length > thief->length / 2) {
    return fmt::format("{} of it to {}, which held a CPU so that the VM's threads had to share another",
                       describe_length(worst.crowders[0].length, unit), name_of(worst.crowders[0].task));
  }
  return fmt::format("{} of it to {}", describe_length(thief->length, unit), name_of(thief->task));
}

// A share is of the time that was seen, and a vCPU that was blocked for longer than it was robbed says so.
std::string steal_headline(const StealResult& result, TimeUnit unit) {
  const auto lost = [](const Account& each) {
    return std::max(each.in_state.runnable(), each.in_state.in(VcpuState::kBlocked));
  };
  const auto worst = std::max_element(result.vcpus.begin(), result.vcpus.end(),
                                      [&](auto& a, auto& b) { return lost(a) < lost(b); });
  if (worst == result.vcpus.end() || lost(*worst).count == 0) return {};
  const HostDuration unknown = worst->in_state.in(VcpuState::kUnknown);
  const bool blind = unknown > result.span / 10;
  const HostDuration seen = blind ? result.span - unknown : result.span;
  const std::string amount = fmt::format(
      "{} of {}{}{} ({})", describe_length(lost(*worst), unit), blind ? "the " : "",
      describe_length(seen, unit), blind ? " that could be seen" : "", describe_share(lost(*worst), seen));
  std::string line = lost(*worst) == worst->in_state.runnable()
                         ? fmt::format("{} lost {}, {}", name_of(worst->vcpu), amount, main_taker(*worst, unit))
                         : fmt::format("{} was blocked for {}", name_of(worst->vcpu), amount);
  if (blind) line += fmt::format("; {} of its time is unknown", describe_share(unknown, result.span));
  if (blind && worst->counted)
    line += fmt::format(", and the kernel counts {} stolen in all", describe_length(*worst->counted, unit));
  return line;
}

}  // namespace

Findings put_in_words(StealResult& result, TimeUnit unit) {
  Findings::Table states{{"VCPU", ">GUEST", ">HYPERVISOR", ">VMM", ">HOST IRQ", ">IDLE", ">BLOCKED",
                          ">PREEMPTED", ">WAITING", ">UNKNOWN"}};
  if (std::any_of(result.vcpus.begin(), result.vcpus.end(),
                  [](auto& each) { return each.in_state.in(VcpuState::kRunning).count > 0; }))
    states.headings.emplace_back(">RUNNING");
  Findings::Table thieves{{"VCPU", "TAKEN BY", ">TIME", ">SHARE"}};
  Findings::Table crowders{{"VCPU", "CROWDED ONTO ITS OWN VM'S CPUS BY", ">TIME", ">SHARE"}};
  Findings::Table victims{{"VCPU", "GUEST TASK HELD UP", ">TIME", ">SHARE"}};
  for (const Account& account : result.vcpus) {
    auto& row = states.rows.emplace_back(1, name_of(account.vcpu));
    for (std::size_t i = 0; i + 1 < states.headings.size(); ++i)
      row.push_back(contains(result.not_recorded, kStateKeys[i])
                        ? "not recorded"
                        : describe_share(account.in_state[i], result.span));
    const auto add = [&](Findings::Table& table, const std::string& who, HostDuration length) {
      table.rows.push_back(
          {name_of(account.vcpu), who, describe_length(length, unit), describe_share(length, result.span)});
    };
    for (const Taken& each : account.crowders) add(crowders, name_of(each.task), each.length);
    if (account.throttled.count > 0)
      add(thieves, "(nobody: " + describe_throttle(account.throttle) + ")", account.throttled);
    for (const Taken& each : account.thieves) add(thieves, name_of(each.task), each.length);
    if (!account.has_guest_trace) continue;
    for (const StealResult::Victim& each : account.victims) add(victims, name_of(each.task.task), each.length);
  }
  return {.headline = steal_headline(result, unit), .tables = {states, thieves, crowders, victims}};
}

}  // namespace tsync
