#include "common/base/grow.h"
#include "host/analysis/crowding.h"
#include "host/analysis/kinds.h"
#include "host/analysis/tally.h"
#include "host/analysis/wording.h"
#include "host/format/json.h"
#include "host/timeline/time_text.h"

namespace tsync {
namespace {

class Steal : public Analysis {
 public:
  Steal(const VcpuModel& model, std::size_t top) : model_(model), top_(top), crowding_(model) {}

  void on_task(const Machine& machine, std::uint32_t cpu, std::int64_t time, std::int32_t task) override {
    if (machine.is_host) crowding_.on_host_task(cpu, time, task);
  }

  void on_span(const Vcpu& vcpu, const StateSpan& span) override {
    Account& account = grown_to(vcpus_, vcpu.index);
    account.ns.in(span.state) += span.to - span.from;
    crowding_.on_span(vcpu, span, account.crowders);
  }

  void on_stall(const Vcpu& vcpu, const Stall& stall) override {
    if (stall.ns.runnable() == 0) return;
    Account& account = vcpus_[vcpu.index];
    account.throttled += stall.throttled_ns;
    for (const Theft& theft : stall.thefts) account.thieves.add(theft.task, theft.ns, kUnknownTask);
    account.victims.add(model_.task_held_up(vcpu, stall), stall.ns.runnable(), kUnknownTask);
  }

  Findings findings() const override {
    Findings::Table states{{"VCPU", ">GUEST", ">HYPERVISOR", ">VMM", ">HOST IRQ", ">IDLE", ">BLOCKED",
                            ">PREEMPTED", ">WAITING", ">UNKNOWN"}};
    Findings::Table thieves{{"VCPU", "TAKEN BY", ">TIME", ">SHARE"}};
    Findings::Table crowders{{"VCPU", "CROWDED ONTO ITS OWN VM'S CPUS BY", ">TIME", ">SHARE"}};
    Findings::Table victims{{"VCPU", "GUEST TASK HELD UP", ">TIME", ">SHARE"}};
    for (std::size_t i = 0; i < model_.vcpu_count(); ++i) {
      const Vcpu& vcpu = model_.vcpu(i);
      const Account& account = account_of(i);
      auto& row = states.rows.emplace_back(1, vcpu.name());
      for (const std::int64_t ns : account.ns) row.push_back(share_of(ns, span()));
      const auto add = [&](Findings::Table& table, const std::string& who, std::int64_t ns) {
        table.rows.push_back({vcpu.name(), who, length(ns), share_of(ns, span())});
      };
      for (const auto& [task, ns] : account.crowders.largest(top_)) add(crowders, model_.host_task(task), ns);
      if (account.throttled > 0) add(thieves, "(nobody: probably its cgroup's CPU quota)", account.throttled);
      for (const auto& [task, ns] : account.thieves.largest(top_)) add(thieves, model_.host_task(task), ns);
      if (vcpu.machine == nullptr) continue;
      for (const auto& [task, ns] : account.victims.largest(top_))
        add(victims, guest_task_label(model_, vcpu, task), ns);
    }
    return {"Stolen time", headline(), {states, thieves, crowders, victims}};
  }

  void fill(Json& json) const override {
    json["vcpus"] = Json::array();
    for (std::size_t i = 0; i < model_.vcpu_count(); ++i) {
      const Account& account = account_of(i);
      Json entry = vcpu_json(model_.vcpu(i));
      entry["ns"] = state_times_json(account.ns);
      entry["throttled_ns"] = account.throttled;
      entry["stolen_by"] = Json::array();
      entry["stolen_from"] = Json::array();
      entry["crowded_by"] = Json::array();
      for (const auto& [task, ns] : account.crowders.largest(top_))
        entry["crowded_by"].push_back(host_task_json(model_, task, ns));
      for (const auto& [task, ns] : account.thieves.largest(top_))
        entry["stolen_by"].push_back(host_task_json(model_, task, ns));
      for (const auto& [task, ns] : account.victims.largest(top_)) {
        entry["stolen_from"].push_back(guest_task_json(model_, model_.vcpu(i), task));
        entry["stolen_from"].back()["ns"] = ns;
      }
      json["vcpus"].push_back(std::move(entry));
    }
  }

 private:
  struct Account {
    StateTimes ns{};
    std::int64_t throttled = 0;
    Tally<std::int32_t> thieves;
    Tally<std::int32_t> crowders;
    Tally<std::int32_t> victims;
  };

  const Account& account_of(std::size_t index) const {
    static const Account empty;
    return index < vcpus_.size() ? vcpus_[index] : empty;
  }
  std::int64_t span() const { return model_.span().last - model_.span().first; }
  std::string length(std::int64_t ns) const { return describe_length(model_.recording(), ns); }

  std::string headline() const {
    const auto worst = std::max_element(vcpus_.begin(), vcpus_.end(),
                                        [](auto& a, auto& b) { return a.ns.runnable() < b.ns.runnable(); });
    if (worst == vcpus_.end() || worst->ns.runnable() == 0) return {};
    const std::string lost =
        fmt::format("{} lost {} of {} ({})", model_.vcpu(worst - vcpus_.begin()).name(),
                    length(worst->ns.runnable()), length(span()), share_of(worst->ns.runnable(), span()));
    const auto thief = worst->thieves.largest(1);
    if (worst->throttled > (thief.empty() ? 0 : thief[0].second))
      return fmt::format("{}, {} of it probably to its cgroup's CPU quota", lost, length(worst->throttled));
    if (thief.empty()) return lost + ", to no task";
    const auto crowder = worst->crowders.largest(1);
    if (crowding_.belongs(thief[0].first, model_.vcpu(worst - vcpus_.begin())) && !crowder.empty() &&
        crowder[0].second > thief[0].second / 2) {
      return fmt::format("{}, {} of it to {}, which held a CPU so that the VM's threads had to share another",
                         lost, length(crowder[0].second), model_.host_task(crowder[0].first));
    }
    return fmt::format("{}, {} of it to {}", lost, length(thief[0].second), model_.host_task(thief[0].first));
  }

  const VcpuModel& model_;
  std::size_t top_;
  Crowding crowding_;
  std::vector<Account> vcpus_;
};

}  // namespace

std::unique_ptr<Analysis> make_steal(const VcpuModel& model, const AnalysisOptions& options) {
  return std::make_unique<Steal>(model, options.top);
}

}  // namespace tsync
