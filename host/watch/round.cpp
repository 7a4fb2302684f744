#include "host/watch/round.h"

#include <unistd.h>

#include <filesystem>

#include "common/base/log.h"
#include "common/base/text.h"

namespace tsync {
namespace {

struct Grounds {
  Verdict of_ring;
  std::string close_folder;  // if the close look tells more
};

std::string this_host() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

bool tells_more(const Verdict& close, const Verdict& ring) {
  if (close.findings.empty() || ring.findings.empty()) return !close.findings.empty();
  const Verdict::Finding& own = close.findings[0];
  const Verdict::Finding& other = ring.findings[0];
  if (!ring.names_a_cause()) return close.names_a_cause();
  return close.names_a_cause() &&
         ((own.cause == other.cause && own.culprit == other.culprit) || own.lost > other.lost / 2);
}

Grounds examine(const Round& round, Round::Case& own, const TriggerLevels& levels) {
  const auto try_to_judge = [&](const std::string& folder) -> std::optional<Verdict> {
    try {
      return folder.empty() ? std::nullopt : std::optional(judge(folder, own.complaint, levels));
    } catch (const Error& error) {
      log::warn(fmt::format("cannot tell why {} stalled: {}", own.complaint.vm, error.what()));
      own.failed = true;
      return std::nullopt;
    }
  };
  const auto ring = try_to_judge(round.ring_folder);
  Grounds grounds{ring.value_or(Verdict{})};
  own.verdict = grounds.of_ring;
  for (const std::string& folder :
       own.close_look ? own.close_look->await_folders(own.earlier_saves) : std::vector<std::string>()) {
    const auto close = try_to_judge(folder);
    own.was_seen_closely = own.was_seen_closely || close;
    if (close && tells_more(*close, own.verdict))
      std::tie(own.verdict, grounds.close_folder) = std::pair(*close, folder);
  }
  // The close look began late, so the ring may have far more of the same stall.
  if (const auto& whole = grounds.of_ring.findings;
      !grounds.close_folder.empty() && !whole.empty() && whole[0].cause == own.verdict.findings[0].cause &&
      whole[0].culprit == own.verdict.findings[0].culprit && whole[0].lost > own.verdict.findings[0].lost) {
    own.verdict.findings[0] = whole[0];
    own.verdict.findings[0].text += " (by the folder onset, which reaches further back)";
  }
  Symptoms beyond_ring;
  beyond_ring.set(raw(Symptom::kOverhead)).set(raw(Symptom::kHelperWaiting));
  own.was_seen =
      own.was_seen_closely || (ring && round.overwritten == 0 && (own.complaint.symptoms & beyond_ring).none());
  if (ring) own.verdict.stalls = ring->stalls;  // which reaches further, both ways
  return grounds;
}

// Two VMs that share a CPU each lose time to the other. That is one episode, and belongs to the one that did
// not start it.
bool started_it(const Round& round, const std::vector<Grounds>& grounds, std::size_t index) {
  constexpr double kClearRise = 0.3;  // of a CPU
  const Round::Case& own = round.cases[index];
  const auto& blames = grounds[index].of_ring.findings;
  for (std::size_t i = 0; !blames.empty() && i < round.cases.size(); ++i) {
    const Round::Case& other = round.cases[i];
    const auto& is_blamed = grounds[i].of_ring.findings;
    if (i == index || is_blamed.empty() || other.complaint.vm != blames[0].culprit_vm ||
        is_blamed[0].culprit_vm != own.complaint.vm)
      continue;
    // The events compare an episode's peak with the two seconds before it, which may hold an earlier burst.
    const auto named = [&](const Round::Case& each) {
      return blames[0].demand_rose == each.complaint.vm || is_blamed[0].demand_rose == each.complaint.vm;
    };
    if (named(own) != named(other)) return named(own);
    return own.peak_demand - own.usual_demand > other.peak_demand - other.usual_demand + kClearRise;
  }
  return false;
}

// Links, since one recording may serve many VMs.
void link_recording(const std::string& from, const Folder& into) {
  for (const std::string& name : list_folder(from))
    std::filesystem::create_hard_link(fmt::format("{}/{}", from, name),
                                      fmt::format("{}/{}", into.path(), name));
}

void keep_once(const Round& round, Round::Case& own, const Grounds& grounds, IncidentStore& store) {
  const std::string draft = store.scratch_path();
  const std::shared_ptr<void> removal(nullptr, [&](void*) {
    std::error_code moved;
    std::filesystem::remove_all(draft, moved);
  });
  {
    const Folder folder = Folder::create(draft, false);
    link_recording(grounds.close_folder.empty() ? round.ring_folder : grounds.close_folder, folder);
    if (!grounds.close_folder.empty() && !round.ring_folder.empty())
      link_recording(round.ring_folder, folder.create_folder("onset"));
  }
  const Verdict::Finding& finding = own.verdict.findings[0];
  own.incident = store.keep(draft,
                            {.host = this_host(),
                             .vm = own.complaint.vm,
                             .wall_ns = finding.wall_ns,
                             .cause = why::kCauseKeys[raw(finding.cause)],
                             .culprit = finding.culprit,
                             .lost_ns = finding.lost,
                             .trigger = own.trigger,
                             .text = finding.text},
                            own.verdict.json, round.running);
}

// A guest decides how large its own trace is, and may not cost itself the host's side that way.
void keep_incident(const Round& round, Round::Case& own, const Grounds& grounds, IncidentStore& store) {
  try {
    keep_once(round, own, grounds, store);
  } catch (const Error& error) {
    if (grounds.close_folder.empty() || grounds.of_ring.findings.empty()) throw;
    log::warn(
        fmt::format("of {}'s incident, only the ring's events are kept: {}", own.complaint.vm, error.what()));
    own.verdict = grounds.of_ring;
    keep_once(round, own, {grounds.of_ring}, store);
  }
}

}  // namespace

void write_ring(Round& round, const VmDirectory& host, IncidentStore& store) {
  if (!round.ring) return;
  // The limits of the VMs that tripped were noted then, since they may be gone by now.
  std::vector<std::int32_t> vcpus;
  for (const Vm& vm : round.context.vms)
    vcpus.insert(vcpus.end(), vm.vcpu_threads.begin(), vm.vcpu_threads.end());
  std::vector<CpuQuota> noted = std::exchange(round.context.quotas, quotas_above(host, vcpus));
  for (CpuQuota& quota : round.context.quotas) quota.throttles = 0;
  for (CpuQuota& then : noted) {
    auto& all = round.context.quotas;
    const auto now =
        std::find_if(all.begin(), all.end(), [&](const CpuQuota& each) { return each.id == then.id; });
    if (now != all.end()) then.threads = now->threads;
    (now == all.end() ? all.emplace_back() : *now) = std::move(then);
  }

  const std::string folder = store.scratch_path();
  try {
    round.overwritten = round.ring->write([&] { return Folder::create(folder, false); }, round.context);
    round.ring_folder = folder;
  } catch (const std::exception& error) {
    log::warn(fmt::format("cannot save the events around a trip: {}", error.what()));
    for (Round::Case& each : round.cases) each.failed = true;
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
  }
  round.ring.reset();
}

void hold_round(Round& round, const TriggerLevels& levels, IncidentStore& store) {
  std::vector<Grounds> grounds;
  grounds.reserve(round.cases.size());
  for (Round::Case& each : round.cases) grounds.push_back(examine(round, each, levels));
  for (std::size_t i = 0; i < round.cases.size(); ++i) {
    Round::Case& own = round.cases[i];
    if (own.verdict.findings.empty()) continue;
    // What goes on in the background must not hide what is new.
    std::set<std::string>& told = own.episode->told;
    const auto key_of = [](const Verdict::Finding& each) {
      return why::kCauseKeys[raw(each.cause)] + each.culprit;
    };
    auto& findings = own.verdict.findings;
    std::stable_partition(findings.begin(), findings.end(), [&](const Verdict::Finding& each) {
      return !told.contains(key_of(each)) && each.worst >= levels.stall_ns && !told.empty();
    });
    const Verdict::Finding finding = findings[0];
    const bool adds_nothing = finding.cause == why::Cause::kUnknown && !told.empty();
    const bool is_new = !told.contains(key_of(finding));
    for (const Verdict::Finding& each : findings) told.insert(key_of(each));
    if (!is_new || adds_nothing || started_it(round, grounds, i)) continue;
    own.was_withheld = !own.may_save;
    try {
      if (own.may_save) keep_incident(round, own, grounds[i], store);
    } catch (const std::exception& error) {
      log::warn(fmt::format("cannot keep the incident: {}; it was that {}", error.what(), finding.text));
      own.failed = true;
    }
  }
  for (Round::Case& each : round.cases) each.close_look.reset();
  std::error_code ignored;
  if (!round.ring_folder.empty()) std::filesystem::remove_all(round.ring_folder, ignored);
}

}  // namespace tsync
