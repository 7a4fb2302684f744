// The watcher's way from a trip to a verdict.

#include "common/base/log.h"
#include "host/watch/watcher.h"

namespace tsync {
namespace {

// As `why` counts it: time that several vCPUs lose at once counts once.
std::int64_t lost_in(const VmSecond& second, bool with_overhead) {
  std::int64_t lost = 0;
  for (const VmSecond::Vcpu& vcpu : second.vcpus) lost = std::max(lost, vcpu.times.lost());
  return lost + std::min(second.briefly_blocked + (with_overhead ? second.overhead : 0),
                         std::max<std::int64_t>(second.interval - lost, 0));
}

bool only_waits(Symptoms symptoms) { return (symptoms & ~kCpuWaits).none(); }

}  // namespace

Round::Case* Watcher::case_of(const Watched& watched) {
  if (!round_) return nullptr;
  const auto found = std::find_if(round_->cases.begin(), round_->cases.end(),
                                  [&](auto& each) { return each.complaint.vm == watched.vm.name; });
  return found == round_->cases.end() ? nullptr : &*found;
}

Round::Case& Watcher::open_case(Watched& watched, const Trip& trip, std::int64_t now) {
  constexpr std::int64_t kLead = 2 * kNsPerSecond;  // shows whose demand rose
  constexpr std::int64_t kFurthestBack = 30 * kNsPerSecond;
  const std::int64_t since = std::max(trip.since, now - kFurthestBack);
  if (!round_) {
    round_ = std::make_shared<Round>(
        Round{.ring = tiers_.ring(), .context = {since - kLead, now, watched.vm.name + ": " + trip.text}});
    if (round_->ring) {
      round_->ring->begin();
      // The culprit may not outlive its deed.
      tiers_.worker().run([this, round = round_] { round->context.processes = list_processes(host_); });
    }
  }
  round_->context.from = std::min(round_->context.from, since - kLead);
  round_->context.vms.push_back(watched.vm);
  ++watched.episode->rounds_open;
  log::debug(fmt::format("{} tripped: {}", watched.vm.name, trip.text));
  return round_->cases.emplace_back(
      Round::Case{.complaint = {watched.vm.name, {}, kernel_.wall_ns() - (now - since)},
                  .trigger = trip.text,
                  .episode = watched.episode,
                  .usual_demand = watched.usual_demand});
}

// What only /proc can tell, and only while it lasts.
void Watcher::note_state(const Watched& watched, Round::Case& own, const Trip& trip, std::int64_t now) {
  constexpr std::size_t kMostSamples = 4096;
  Ring::Context& context = round_->context;
  const bool is_new = !own.complaint.symptoms[raw(trip.symptom)];
  if (!round_->ring) return;
  if (is_new &&
      (trip.symptom == Symptom::kThrottled || context.quotas.empty() || own.complaint.symptoms.none())) {
    for (CpuQuota& quota : quotas_above(host_, watched.vm.vcpu_threads)) {
      if (trip.symptom != Symptom::kThrottled) quota.throttles = 0;
      if (quota.quota_us > 0 || quota.throttles > 0) context.quotas.push_back(std::move(quota));
    }
  }
  if (context.samples.size() > kMostSamples ||
      !(is_new || (trip.symptom == Symptom::kBlocked && trip.since > own.sampled_at)))
    return;
  own.sampled_at = now;
  for (const std::int32_t thread : watched.vm.vcpu_threads) {
    // Only if it stood still, for a sleep that begins or ends meanwhile is not the one that was seen.
    const std::int64_t stamp = round_->ring->stamp();
    auto sample = sample_thread(host_, thread);
    const auto again = sample_thread(host_, thread);
    if (!sample || !again) continue;
    if (sample->run_ns != again->run_ns)
      sample = ThreadSample{.thread = thread,
                            .run_ns = again->run_ns,
                            .wait_ns = again->wait_ns,
                            .state = 'R',
                            .cpu = again->cpu,
                            .allowed_cpus = again->allowed_cpus};
    sample->stamp = stamp + (round_->ring->stamp() - stamp) / 2;
    context.samples.push_back(std::move(*sample));
  }
}

// To set a close look up is work for the guest and its vsock's worker, and every CPU is interrupted. Helper
// threads also tend to share their CPUs with ours.
bool Watcher::may_be_our_doing(const Watched& watched, const Trip& trip) {
  if (trip.symptom != Symptom::kOverhead && trip.symptom != Symptom::kHelperWaiting) return false;
  const Round::Case* own = case_of(watched);
  const Symptoms known = (own != nullptr ? own->complaint.symptoms : Symptoms()) |
                         (watched.episode ? watched.episode->examined : Symptoms());
  return !known[raw(trip.symptom)] && trip.since < tiers_.disturbed_until();
}

void Watcher::take_trips(Watched& watched, std::int64_t now) {
  constexpr std::size_t kMostRoundsWaiting = 32;
  for (const Trip& trip : std::exchange(trips_, {})) {
    if (may_be_our_doing(watched, trip)) continue;
    if (!watched.episode) watched.episode = std::make_shared<Episode>();
    Episode& episode = *watched.episode;
    episode.last_trip = now;
    Round::Case* own = case_of(watched);
    if (own == nullptr) {
      if (now - episode.examined_at > settings_.look_again_ns) episode.examined.reset();
      if (episode.examined[raw(trip.symptom)] || !settings_.traces) continue;
      if (!tiers_.budget().affords_round() || judging_.size() >= kMostRoundsWaiting) {
        episode.examined.set();
        episode.examined_at = now;
        ++health_.unseen;
        log::warn(fmt::format(
            "{}: {}; the cause is not looked for, as {}", watched.vm.name, trip.text,
            tiers_.budget().affords_round() ? "too many earlier trips are waiting" : "the budget is spent"));
        continue;
      }
      own = &open_case(watched, trip, now);
    }
    note_state(watched, *own, trip, now);
    const bool is_new = !own->complaint.symptoms[raw(trip.symptom)];
    own->complaint.symptoms.set(raw(trip.symptom));
    const auto& close_look = tiers_.close_look();
    if (!close_look || close_look->vm() != watched.vm.name || (own->close_look && !is_new)) continue;
    const auto earlier = close_look->save(trip);
    if (earlier && !own->close_look)
      std::tie(own->close_look, own->earlier_saves) = std::pair(close_look, *earlier);
  }
}

void Watcher::book(Watched& watched, const VmSecond& before, std::int64_t now) {
  if (!watched.episode || now - watched.episode->last_trip > watched.second.interval) return;
  Episode& episode = *watched.episode;
  Round::Case* own = case_of(watched);
  if (own != nullptr) own->peak_demand = std::max(own->peak_demand, watched.second.demand());
  const bool with_overhead =
      (own != nullptr ? own->complaint.symptoms : episode.examined)[raw(Symptom::kOverhead)];
  // What made it trip may have begun in the second before.
  episode.unbooked += lost_in(watched.second, with_overhead) +
                      (std::exchange(watched.in_episode, true) ? 0 : lost_in(before, false));
  if (episode.rounds_open > 0) return;
  if (episode.cause || !episode.is_unconfirmed)
    watched.lost[raw(episode.cause.value_or(why::Cause::kUnknown))] += episode.unbooked;
  episode.unbooked = 0;
  if (episode.cause && watched.told) watched.told->when = now;
}

// Of two VMs that share a CPU, the one that is usually busy is the likelier victim.
void Watcher::aim_close_look(std::int64_t now) {
  constexpr std::int64_t kForOthersToTrip = 300 * kNsPerMs;
  constexpr std::int64_t kLongest = 45 * kNsPerSecond;
  if (const auto& present = tiers_.close_look()) {
    const auto found = watched_.find(present->vm());
    if (found != watched_.end() && found->second.episode && found->second.episode->rounds_open > 0) return;
    if (now - present->began() > kLongest) tiers_.end_close_look();
  }
  if (!round_ || round_->had_close_look || now - round_->context.tripped < kForOthersToTrip) return;
  const Round::Case* chosen = nullptr;
  const auto rank = [](const Round::Case& each) {
    return std::pair(!only_waits(each.complaint.symptoms), each.usual_demand);
  };
  for (const Round::Case& each : round_->cases) {
    const auto found = watched_.find(each.complaint.vm);
    if (found == watched_.end() || !found->second.runs || now < found->second.spared_until) continue;
    // The ring explains a wait, and all that a close look adds is the guest's side.
    const bool is_needed = !round_->ring || !only_waits(each.complaint.symptoms);
    const bool may_have_agent = found->second.vm.cid && !settings_.no_agent;
    if (!(is_needed || (settings_.looks_closely_at_waits && may_have_agent)) ||
        !tiers_.budget().affords_close_look(is_needed))
      continue;
    if (chosen == nullptr || rank(each) > rank(*chosen)) chosen = &each;
  }
  if (chosen == nullptr) return;
  round_->had_close_look = true;
  const Watched& watched = watched_.at(chosen->complaint.vm);
  const auto& vcpus = watched.second.vcpus;
  const bool stands_still = std::any_of(vcpus.begin(), vcpus.end(), [&](auto& vcpu) {
    return vcpu.times.blocked > watched.second.interval * 9 / 10;
  });
  tiers_.look_closely(watched.vm, !stands_still, store_.scratch_path());
}

void Watcher::close_round() {
  const std::shared_ptr<Round> round = std::exchange(round_, nullptr);
  const std::int64_t now = kernel_.steady_ns();
  std::vector<Vm>& listed = round->context.vms;
  for (const auto& [name, watched] : watched_) {
    if (!watched.runs) continue;
    round->running.insert(name);
    if (std::none_of(listed.begin(), listed.end(),
                     [&vm = watched.vm](const Vm& each) { return each.pid == vm.pid; }))
      listed.push_back(watched.vm);
  }
  for (Round::Case& each : round->cases) {
    each.episode->examined |= each.complaint.symptoms;
    each.episode->examined_at = now;
    const auto found = watched_.find(each.complaint.vm);
    each.may_save = settings_.saves_per_hour == 0 || (found != watched_.end() && found->second.saves_left >= 1);
  }
  const auto written = tiers_.worker().run([this, round] { write_ring(*round, host_, store_); }).share();
  judging_.emplace_back(round, judge_.run([this, round, written] {
    written.get();
    hold_round(*round, settings_.levels, store_);
  }));
}

void Watcher::take_verdict(Round::Case& own, std::int64_t now) {
  constexpr int kMostRetries = 2;
  constexpr std::int64_t kLongestSpared = 600 * kNsPerSecond;
  const Verdict& verdict = own.verdict;
  Episode& episode = *own.episode;
  --episode.rounds_open;
  ++(own.failed                  ? health_.failed
     : own.was_withheld          ? health_.withheld
     : !verdict.findings.empty() ? health_.explained
     : own.was_seen              ? health_.unconfirmed
                                 : health_.unseen);
  if (own.incident) on_incident_(*own.incident);
  if (own.was_withheld)
    log::info(fmt::format("not saved, as {} has had its saves for the hour: {}", own.complaint.vm,
                          verdict.findings[0].text));
  if (verdict.findings.empty() && !own.failed) {
    const std::string message =
        fmt::format("{}: {}, but {}", own.complaint.vm, own.trigger,
                    own.was_seen ? "the events show no stall" : "it was over before events could show why");
    own.was_seen ? log::debug(message) : log::info(message);
  }
  for (const std::int64_t length : verdict.stalls) {
    const double seconds = static_cast<double>(length) / kNsPerSecond;
    ++health_.stalls[std::lower_bound(WatchHealth::kStallBounds.begin(), WatchHealth::kStallBounds.end(),
                                      seconds) -
                     WatchHealth::kStallBounds.begin()];
    health_.stall_seconds += seconds;
  }

  const auto found = watched_.find(own.complaint.vm);
  if (found == watched_.end()) return;
  Watched& watched = found->second;
  std::int64_t shown = 0;
  for (const Verdict::Finding& finding : verdict.findings) shown += finding.lost;
  // Events are exact, but may cover less than the counters did, or what an earlier verdict has booked.
  const std::int64_t counted = std::exchange(episode.unbooked, 0);
  const auto lost = static_cast<double>(episode.cause ? counted : std::max(counted, shown));
  for (const Verdict::Finding& finding : verdict.findings)
    watched.lost[raw(finding.cause)] += static_cast<std::int64_t>(
        lost * static_cast<double>(finding.lost) / static_cast<double>(std::max<std::int64_t>(shown, 1)));
  episode.is_unconfirmed =
      verdict.findings.empty() && (own.was_seen || own.complaint.symptoms[raw(Symptom::kOverhead)]);
  if (verdict.findings.empty() && !episode.is_unconfirmed) watched.lost[raw(why::Cause::kUnknown)] += counted;
  if (!verdict.findings.empty()) {
    const std::string earlier = episode.cause && watched.told ? watched.told->folder : "";
    watched.told = {now, verdict.findings[0], own.incident ? own.incident->folder : earlier};
  }
  const auto costliest = std::max_element(verdict.findings.begin(), verdict.findings.end(),
                                          [](auto& a, auto& b) { return a.lost < b.lost; });
  episode.cause = verdict.findings.empty() ? std::nullopt : std::optional(costliest->cause);
  if (own.incident) {
    ++watched.incidents[raw(verdict.findings[0].cause)];
    watched.saves_left -= 1;
  }

  // The close look stays for the next stall if this one is not explained, and it did not see it.
  const bool is_settled =
      verdict.names_a_cause() || own.was_seen_closely || (verdict.findings.empty() && own.was_seen);
  if (own.was_seen_closely && verdict.findings.empty())
    watched.spared_until = now + std::min(watched.looks_in_vain++ * 60 * kNsPerSecond, kLongestSpared);
  if (!verdict.findings.empty()) watched.looks_in_vain = 0;
  if (!is_settled && episode.retries++ < kMostRetries) episode.examined.reset();
  if (is_settled && case_of(watched) == nullptr && tiers_.close_look() &&
      tiers_.close_look()->vm() == own.complaint.vm)
    tiers_.end_close_look();
}

void Watcher::advance_rounds(std::int64_t now) {
  for (; !judging_.empty() &&
         judging_.front().second.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
       judging_.pop_front()) {
    auto& [round, done] = judging_.front();
    done.get();
    health_.overwritten += round->overwritten > 0 ? 1 : 0;
    for (Round::Case& each : round->cases) take_verdict(each, now);
  }
  aim_close_look(now);
  if (round_) {
    const auto is_calm = [&](const Round::Case& each) {
      return now - each.episode->last_trip >= settings_.calm_ns;
    };
    if (now - round_->context.tripped >= settings_.longest_round_ns ||
        std::all_of(round_->cases.begin(), round_->cases.end(), is_calm))
      close_round();
  }
  for (auto& [name, watched] : watched_) {
    if (!watched.episode || now - watched.episode->last_trip < settings_.calm_ns || case_of(watched) != nullptr)
      continue;
    watched.episode.reset();
    watched.in_episode = false;
  }
}

}  // namespace tsync
