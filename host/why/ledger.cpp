#include "host/why/ledger.h"

namespace tsync::why {
namespace {

// A share is taken over this long, and a longer calm ends an episode.
constexpr std::chrono::milliseconds kStretch(250);
constexpr std::size_t kMostListed = 32;

// When full, a newcomer takes the place of the least.
template <class Item, class Same, class Amount>
Item& entry_in(std::vector<Item>& items, Same same, Amount amount, const Item& fresh) {
  if (const auto found = std::find_if(items.begin(), items.end(), same); found != items.end()) return *found;
  if (items.size() < kMostListed) return items.emplace_back(fresh);
  return *std::min_element(items.begin(), items.end(),
                           [&](auto& a, auto& b) { return a.*amount < b.*amount; }) = fresh;
}

void add_variant(Ledger::Sums& sums, HostDuration lost, const Loss& worst) {
  using Variant = Ledger::Sums::Variant;
  const auto same = [&own = worst.blame](const Variant& each) {
    return each.worst.blame.culprit == own.culprit && each.worst.blame.kind == own.kind &&
           each.worst.blame.place == own.place;
  };
  Variant& variant = entry_in(sums.variants, same, &Variant::lost, Variant{});
  variant.lost += lost;
  if (worst.at_once() > variant.worst.at_once()) variant.worst = worst;
  if (worst.at_once() > sums.worst.at_once()) sums.worst = worst;
}

void add_victim(Ledger::Sums& sums, TaskId task, HostDuration lost) {
  using Victim = std::pair<TaskId, HostDuration>;
  entry_in(
      sums.victims, [&](const Victim& each) { return each.first == task; }, &Victim::second, Victim{task, {}})
      .second += lost;
}

void cut_out(TimeSpan hole, std::vector<TimeSpan>& pieces) {
  for (const TimeSpan piece : std::exchange(pieces, {})) {
    if (piece.first < hole.first) pieces.push_back({piece.first, std::min(piece.last, hole.first)});
    if (piece.last > hole.last) pieces.push_back({std::max(piece.first, hole.last), piece.last});
  }
}

void add_loss(Ledger::Sums& sums, const Loss& loss, HostDuration uncounted) {
  sums.lost += uncounted;
  sums.count += loss.count;
  sums.vcpus.insert(loss.vcpu);
  add_variant(sums, loss.lost, loss);
  add_victim(sums, loss.victim, loss.lost);
}

}  // namespace

HostDuration Ledger::threshold(Cause cause) const {
  if (!desk_.options.tasks.empty()) return desk_.length(cause == Cause::kUnknown ? 5ms : 1ms);
  // A healthy disk, and a guest's own scheduler, keep tasks waiting for longer than a healthy host does.
  if (cause == Cause::kDisk || cause == Cause::kGuestCpu) return desk_.length(100ms);
  return desk_.length(cause == Cause::kUnknown || cause == Cause::kHelperThread ? 50ms
                      : cause == Cause::kHostIrq                                ? 10ms
                                                                                : 20ms);
}

// Losses of one vCPU never overlap, unless they are its tasks'.
HostDuration Ledger::uncounted(Account& account, const Loss& loss) {
  constexpr std::size_t kMostRecent = 128;
  const bool may_repeat = loss.only_victims || loss.may_repeat;
  const bool is_solid = loss.lost.share_of(loss.time.length()) > (may_repeat ? 0.5 : 0.9);
  std::vector<TimeSpan>& fresh = pieces_ = {loss.time};
  HostDuration thinly_counted;
  for (auto each = account.recent.rbegin();
       each != account.recent.rend() && each->second.latest_end > loss.time.first; ++each) {
    const Counted& counted = each->second;
    const HostDuration shared = (counted.time & loss.time).length();
    if (shared.count == 0 || (!may_repeat && each->first == loss.vcpu)) continue;
    if (counted.is_solid) {
      cut_out(counted.time, fresh);
    } else {
      const double part = static_cast<double>(counted.lost.count) * shared.share_of(counted.time.length());
      thinly_counted += std::min(loss.lost_in(counted.time), {static_cast<std::int64_t>(part)});
    }
  }
  HostDuration lost;
  for (const TimeSpan piece : fresh) {
    const HostDuration before = std::min(thinly_counted, loss.lost_in(piece));
    thinly_counted -= before;
    if (loss.lost_in(piece) == before) continue;
    const HostTime latest_end =
        account.recent.empty() ? piece.last : std::max(piece.last, account.recent.back().second.latest_end);
    if (account.recent.size() == kMostRecent) account.recent.pop_front();
    account.recent.push_back({loss.vcpu, {piece, loss.lost_in(piece) - before, is_solid, latest_end}});
    lost += account.recent.back().second.lost;
  }
  return lost;
}

void Ledger::add(const Loss& loss) {
  constexpr std::size_t kMostAccounts = 1 << 13;
  const Cause cause = loss.blame.cause;
  std::tuple key(desk_.model.vcpu(loss.vcpu).vm, cause,
                 cause == Cause::kUnknown ? std::hash<std::string_view>()(loss.blame.kind) : loss.blame.group);
  if (accounts_.size() >= kMostAccounts && !accounts_.contains(key)) std::get<2>(key) = 0;
  Account& account = accounts_[key];
  Episode& episode = account.episode;
  if (account.open.count > 0 && loss.time.first - episode.time.last > desk_.length(kStretch))
    close(account, cause);
  if (account.open.count == 0) {
    episode = {.time = loss.time, .surge = loss.time};
    account.stretch = {{loss.time.first, loss.time.first}};
  }
  const HostDuration lost = uncounted(account, loss);
  if (cause == Cause::kUnknown) unexplained_ += lost;
  episode.time = {std::min(episode.time.first, loss.time.first), std::max(episode.time.last, loss.time.last)};
  episode.lost += lost;
  Counted& stretch = account.stretch;
  stretch = {{stretch.time.first, episode.time.last}, stretch.lost + lost};
  if (stretch.time.length() >= desk_.length(kStretch)) {
    const double share = stretch.lost.share_of(stretch.time.length());
    if (share > 2 * episode.peak_share) episode.surge.first = stretch.time.first;
    if (share > episode.peak_share)
      std::tie(episode.peak_share, episode.surge.last) = std::pair(share, stretch.time.last);
    stretch = {{episode.time.last, episode.time.last}};
  }
  add_loss(account.open, loss, lost);
  if (loss.at_once() < threshold(cause)) return;
  add_loss(account.open_long, loss, lost);
  auto& spans = account.open_long.episodes;
  spans = {{spans.empty() ? loss.time
                          : TimeSpan{std::min(spans[0].time.first, loss.time.first),
                                     std::max(spans[0].time.last, loss.time.last)}}};
}

// Short losses count where they add up. Otherwise they are the background to the long ones, and are left out.
void Ledger::close(Account& account, Cause cause) {
  const Sums all = std::exchange(account.open, {});
  const Sums long_ones = std::exchange(account.open_long, {});
  Episode episode = account.episode;
  if (episode.time.length() < desk_.length(kStretch))
    episode = {episode.time, episode.lost, episode.lost.share_of(episode.time.length()), episode.time};
  const bool is_everyday = cause == Cause::kExitStorm && all.count < 1000;  // as a line to a serial port makes
  const bool adds_up = (episode.lost >= threshold(cause) * 5 && episode.peak_share >= 0.2) ||
                       (episode.lost >= threshold(cause) * 2 && episode.peak_share >= 0.95 && !is_everyday);
  if (adds_up) return keep(account, all, episode);
  if (long_ones.count == 0) return;
  const TimeSpan time = long_ones.episodes[0].time;
  keep(account, long_ones,
       {time, long_ones.lost, std::max(episode.peak_share, long_ones.lost.share_of(time.length())), time});
}

void Ledger::keep(Account& account, const Sums& sums, const Episode& episode) const {
  const auto& moment = desk_.options.moment;
  if (moment && (episode.time.last < moment->first || episode.time.first > moment->last)) return;
  Sums& kept = account.kept;
  kept.lost += episode.lost;
  kept.count += sums.count;
  kept.in_episodes += episode.time.length();
  kept.vcpus.insert(sums.vcpus.begin(), sums.vcpus.end());
  for (const Sums::Variant& variant : sums.variants) add_variant(kept, variant.lost, variant.worst);
  for (const auto& [task, lost] : sums.victims) add_victim(kept, task, lost);
  ++kept.episode_count;
  kept.episodes.push_back(episode);
  if (kept.episodes.size() > kMostListed)
    kept.episodes.erase(std::min_element(kept.episodes.begin(), kept.episodes.end(),
                                         [](auto& a, auto& b) { return a.lost < b.lost; }));
}

void Ledger::finish() {
  for (auto& [key, account] : accounts_) {
    if (account.open.count > 0) close(account, std::get<1>(key));
  }
}

std::vector<const Ledger::Sums*> Ledger::findings() const {
  std::vector<const Sums*> all;
  for (const auto& [key, account] : accounts_) {
    if (account.kept.lost.count > 0) all.push_back(&account.kept);
  }
  std::sort(all.begin(), all.end(), [](auto* a, auto* b) {
    return std::tie(b->lost, a->worst.time.first, a->worst.vcpu) <
           std::tie(a->lost, b->worst.time.first, b->worst.vcpu);
  });
  return all;
}

}  // namespace tsync::why
