#include "host/watch/watcher.h"

#include <sys/resource.h>

#include "common/base/log.h"
#include "common/base/process.h"

namespace tsync {
namespace {

std::int64_t thread_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * kNsPerSecond + time.tv_nsec;
}

}  // namespace

void prepare_to_watch() {
  constexpr int kNice = 10;
  setpriority(PRIO_PROCESS, 0, std::max(getpriority(PRIO_PROCESS, 0), kNice));
  raise_descriptor_limit();
  avoid_isolated_cpus();
}

Watcher::Watcher(Kernel& kernel, WatchSettings settings, std::function<void(const Incident&)> on_incident)
    : kernel_(kernel),
      settings_(std::move(settings)),
      on_incident_(std::move(on_incident)),
      host_(kernel.vms()),
      store_(settings_.folder, settings_.limits),
      follower_(host_),
      host_counters_(host_, kernel.steady_ns()),
      tiers_(kernel, settings_) {
  const std::vector<Vm> running = follower_.look(kernel.steady_ns()).value_or(std::vector<Vm>());
  const std::int64_t now = kernel.steady_ns();
  follow(running, now);
  next_step_ = now + std::min(100 * kNsPerMs, settings_.second_ns);
  next_second_ = now + settings_.second_ns;
}

void Watcher::follow(const std::vector<Vm>& running, std::int64_t now) {
  std::set<std::string> names;
  for (const Vm& vm : running) {
    names.insert(vm.name);
    const auto [entry, is_new] = watched_.try_emplace(vm.name);
    Watched& watched = entry->second;
    if (is_new) watched.saves_left = static_cast<double>(settings_.saves_per_hour);
    const bool has_started = is_new || !watched.runs || watched.vm.pid != vm.pid;
    if (has_started && has_listed_) log::info(vm.name + " has started");
    if (has_started) watched.triggers.emplace(settings_.levels, now, has_listed_);
    if (has_started || watched.vm.vcpu_threads != vm.vcpu_threads) {
      watched.counters.emplace(host_, vm, kernel_.steady_ns());
      watched.second = {};
    }
    watched.vm = vm;
    watched.runs = true;
  }
  for (auto& [name, watched] : watched_) {
    if (names.contains(name) || !std::exchange(watched.runs, false)) continue;
    log::info(name + " has stopped");
    watched.counters.reset();
    watched.gone_at = now;
    watched.second = {};
  }
  has_listed_ = true;
}

// Their counts stay a while, for a scrape and for a restart.
void Watcher::forget_old_vms(std::int64_t now) {
  constexpr std::int64_t kRemembered = 900 * kNsPerSecond;
  constexpr std::size_t kMostGone = 64;
  std::multimap<std::int64_t, std::string> gone;
  for (const auto& [name, watched] : watched_) {
    if (!watched.runs && !watched.episode) gone.emplace(watched.gone_at, name);
  }
  for (; !gone.empty() && (gone.size() > kMostGone || now - gone.begin()->first > kRemembered);
       gone.erase(gone.begin()))
    watched_.erase(gone.begin()->second);
}

void Watcher::close_second(std::int64_t now) {
  constexpr double kHour = 3600e9;
  constexpr double kDemandMemory = 5e9;
  const HostSecond host = host_counters_.close_second(now);
  std::uint64_t exits = 0;
  std::uint64_t close_exits = 0;
  for (auto& [name, watched] : watched_) {
    const auto most = static_cast<double>(settings_.saves_per_hour);
    watched.saves_left = std::min(watched.saves_left + most * static_cast<double>(host.interval) / kHour, most);
    if (!watched.counters || !watched.triggers) continue;
    const VmSecond before = std::exchange(watched.second, watched.counters->close_second(now, host));
    watched.total += watched.second.sum();
    if (const auto more = watched.second.exits) watched.exits = watched.exits.value_or(0) + *more;
    exits += watched.second.exits.value_or(0);
    if (tiers_.close_look() && tiers_.close_look()->vm() == name)
      close_exits = watched.second.exits.value_or(0);
    watched.triggers->take(watched.second, now, trips_);
    take_trips(watched, now);
    book(watched, before, now);
    watched.usual_demand += (watched.second.demand() - watched.usual_demand) *
                            std::min(static_cast<double>(watched.second.interval) / kDemandMemory, 1.0);
  }
  tiers_.close_second(host, exits, close_exits, !round_ && judging_.empty());
  forget_old_vms(now);

  if (now >= next_listing_ && !listing_.valid()) {
    next_listing_ = now + 1500 * kNsPerMs;
    listing_ = lister_.run([this, now] { return follower_.look(now); });
  }
  if (now >= next_expiry_) {
    next_expiry_ = now + std::clamp(settings_.limits.age_ns / 4, kNsPerSecond, 60 * kNsPerSecond);
    judge_.run([this] { store_.expire(kernel_.wall_ns()); });
  }
}

bool Watcher::step() {
  if (listing_.valid() && listing_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) {
    if (const auto running = listing_.get()) follow(*running, kernel_.steady_ns());
  }
  const std::int64_t now = kernel_.steady_ns();
  const bool is_second = now >= next_second_;
  if (now >= next_step_) {
    const std::int64_t began = thread_cpu_time();
    for (auto& [name, watched] : watched_) {
      if (!watched.counters || !watched.triggers) continue;
      const std::int64_t own_now = kernel_.steady_ns();  // we too may be kept waiting, at any point
      watched.triggers->take(watched.counters->poll(own_now, is_second), own_now, trips_);
      take_trips(watched, own_now);
    }
    if (!round_) poll_cost_ += (thread_cpu_time() - began - poll_cost_) / 4;
    if (is_second) {
      close_second(kernel_.steady_ns());
      next_second_ = std::max(next_second_ + settings_.second_ns, now + settings_.second_ns / 2);
    }
    health_.poll_interval = std::min(tiers_.budget().poll_interval(poll_cost_), settings_.second_ns);
    health_.polled_wall_ns = kernel_.wall_ns();
    next_step_ =
        next_second_ - now < health_.poll_interval * 3 / 2 ? next_second_ : now + health_.poll_interval;
  }
  tiers_.ring();
  advance_rounds(now);
  return is_second;
}

void Watcher::finish() {
  if (round_) close_round();
  for (const auto& [round, done] : judging_) done.wait();
  advance_rounds(kernel_.steady_ns());
}

std::vector<const VmStatus*> Watcher::vms() const {
  std::vector<const VmStatus*> all;
  all.reserve(watched_.size());
  for (const auto& [name, watched] : watched_) all.push_back(&watched);
  return all;
}

WatchHealth Watcher::health() const {
  WatchHealth health = health_;
  health.has_ring = tiers_.has_ring();
  health.looks_closely_at = tiers_.close_look() ? tiers_.close_look()->vm() : "";
  health.spent_share = tiers_.budget().spent_share();
  health.ring_drops = tiers_.ring_drops();
  health.disk_bytes = store_.bytes();
  health.evicted = store_.evicted();
  return health;
}

}  // namespace tsync
