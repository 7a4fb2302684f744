// From the ledger's sums to a finding, in which everything has its name or its pseudonym.

#include "common/base/text.h"
#include "common/base/units.h"
#include "host/timeline/own_clock.h"
#include "host/why/why.h"

namespace tsync {
namespace why {
namespace {

using Variant = Ledger::Sums::Variant;

std::optional<Party> party_of(const Model& model, TaskId id) {
  const TaskRef task = TaskRef::to(model, id);
  if (task.kind != TaskRef::Kind::kThread && task.kind != TaskRef::Kind::kOther) return std::nullopt;
  const std::string_view unit = unit_of(task.cgroup);
  return Party{task.on_host ? "host" : model.tasks()[id].machine->name, task,
               unit.empty() || task.vm ? std::nullopt : std::optional(std::string(unit))};
}

std::vector<std::string> candidates_for(std::string_view kind) {
  if (kind == "quota_or_task") return {"cpu_quota", "host_cpu"};
  if (kind == "idle_cpu" || kind == "slow_to_run") return {"cpu_quota", "host_irq"};
  if (kind == "pause_or_lock" || kind == "stuck_from_start") return {"paused", "vmm"};
  if (kind == "kernel_or_vmm") return {"paused", "vmm", "host_memory"};
  if (kind == "spinlock") return {"sibling_vcpu", "guest_irqs_off"};
  if (kind == "late_timer") return {"host_irq"};
  if (kind == "helper_waited") return {"cpu_quota", "helper_thread"};
  return {"host_memory", "host_irq"};
}

Detail detail_of(const Desk& desk, VcpuId vcpu, const Blame& blame) {
  const Model& model = desk.model;
  Detail detail{blame.cause,    std::string(blame.kind),        raw(model.vcpu(vcpu).number),
                raw(blame.cpu), party_of(model, blame.culprit), {},
                blame.place};
  if (blame.through != TaskId::kUnknown) detail.through = TaskRef::to(model, blame.through);
  if (blame.reason != ExitId::kUnknown) detail.reason = model.reasons().name(blame.reason);
  if (blame.cause == Cause::kUnknown) detail.candidates = candidates_for(blame.kind);
  if (blame.cause == Cause::kCpuQuota) {
    for (const CpuQuota& quota : model.host().file().annex().quotas) {
      if (quota.cgroup == blame.code && quota.quota_us > 0)
        std::tie(detail.quota_us, detail.period_us) = std::pair(quota.quota_us, quota.period_us);
    }
    if (model.veil().shows_host()) detail.cgroup = blame.code;
  } else if (!blame.code.empty() && (blame.cause == Cause::kGuestIrqsOff || model.veil().shows_host())) {
    detail.code = blame.code;
  }
  for (const Wait* wait = blame.sleep.get(); wait != nullptr; wait = wait->cause.get()) {
    const TaskRef task = TaskRef::to(model, wait->task);
    const bool of_host = wait->file == &model.host().file();
    detail.waits.push_back(
        {wait->file->machine().name, wait->kind, task, TaskRef::to(model, wait->other), wait->lost,
         raw(wait->cpu),
         of_host && wait->kind == Wait::Kind::kBlocked
             ? desk.clues.memory_work(wait->task, wait->span.first - desk.length(10ms), wait->span.last)
             : "",
         wait->span});
    if (of_host && !task.pid) break;  // what a veiled task waited for is its own business
  }
  return detail;
}

// One that has a name goes before one that has none, if it has a fair part of the time.
std::vector<const Variant*> ranked(const Ledger::Sums& sums) {
  std::vector<const Variant*> all;
  for (const Variant& variant : sums.variants) all.push_back(&variant);
  const auto weight = [&](const Variant* each) {
    const Blame& blame = each->worst.blame;
    const bool is_vague =
        blame.kind.empty() && (blame.cause == Cause::kHostMemory || blame.cause == Cause::kDisk);
    return is_vague ? each->lost / 4 : each->lost;
  };
  std::stable_sort(all.begin(), all.end(), [&](auto* a, auto* b) { return weight(a) > weight(b); });
  return all;
}

void add_others(const Model& model, const std::vector<const Variant*>& variants, Detail& detail) {
  constexpr std::size_t kMostOthers = 4;
  const auto name = [&](const Variant* each) {
    const Blame& blame = each->worst.blame;
    return blame.cause == Cause::kHostMemory ? std::string(blame.kind)
           : blame.cause == Cause::kHostCpu  ? TaskRef::to(model, blame.culprit).comm.value_or("")
                                             : "";
  };
  for (const Variant* each : variants) {
    const std::string other = name(each);
    if (!other.empty() && other != name(variants[0]) && each->lost > variants[0]->lost / 8 &&
        detail.others.size() < kMostOthers && !contains(detail.others, other))
      detail.others.push_back(other);
  }
}

}  // namespace
}  // namespace why

why::Finding Why::explain(const why::Ledger::Sums& sums) const {
  using namespace why;
  const auto variants = ranked(sums);
  const Loss& typical = variants[0]->worst;
  const Vcpu& vcpu = model_.vcpu(typical.vcpu);
  Finding finding{vcpu.vm->name, sums.worst.vcpu, {},
                  sums.lost,     sums.count,      {sums.worst.time, sums.worst.at_once()}};
  for (const VcpuId each : sums.vcpus) finding.vcpus.push_back(raw(model_.vcpu(each).number));
  for (const Ledger::Episode& episode : sums.episodes)
    finding.episodes.push_back({episode.time, std::round(std::min(episode.peak_share, 1.0) * 1000) / 1000});
  finding.episode_count = sums.episode_count;
  finding.example = typical.time;
  finding.example_victim = party_of(model_, typical.victim);
  finding.detail = detail_of(desk_, typical.vcpu, typical.blame);
  if (typical.root) finding.root = detail_of(desk_, typical.root->vcpu, typical.root->blame);
  add_others(model_, variants, finding.detail);

  HostDuration most = sums.lost / 4;
  for (const auto& [task, lost] : sums.victims) {
    if (model_.tasks().is_thread(task) && lost > most)
      std::tie(finding.victim, most) = std::pair(party_of(model_, task), lost);
  }

  const Ledger::Episode& costliest = *std::max_element(sums.episodes.begin(), sums.episodes.end(),
                                                       [](auto& a, auto& b) { return a.lost < b.lost; });
  if (typical.longest)
    finding.detail.per_second =
        std::llround(static_cast<double>(sums.count) * desk_.length(1s).share_of(sums.in_episodes));
  if (sums.worst.at_once() < ledger_.threshold(typical.blame.cause))
    finding.worst.time = {costliest.surge.first, costliest.time.last};  // it has no one moment
  if (const auto& culprit = finding.detail.culprit; typical.blame.cause == Cause::kHostCpu && culprit &&
                                                    culprit->task.vm && culprit->task.vm != finding.guest) {
    const bool theirs = demand_.rose(typical.blame.culprit, costliest.surge);
    if (theirs != demand_.rose(vcpu.task, costliest.surge))
      finding.detail.demand_rose = theirs ? *culprit->task.vm : finding.guest;
  }

  Finding::Worst& worst = finding.worst;
  worst.wall_ns = OwnClock(model_.host(), OwnClock::Kind::kWall).reading_at(worst.time.first);
  if (vcpu.vm->guest == nullptr) return finding;
  worst.guest_wall_ns = OwnClock(*vcpu.vm->guest, OwnClock::Kind::kWall).reading_near(worst.time.first);
  worst.guest_log_ns = OwnClock(*vcpu.vm->guest, OwnClock::Kind::kLog).reading_near(worst.time.first);
  for (const LogLine& line : log_) {
    if (line.machine == vcpu.vm->guest && !finding.logged && line.time >= worst.time.first &&
        line.time - worst.time.last < desk_.length(1s))
      finding.logged = line.text;
  }
  return finding;
}

}  // namespace tsync
