#include "host/watch/tiers.h"

#include <sys/resource.h>

#include "common/base/log.h"

namespace tsync {
namespace {

std::int64_t own_cpu_time() {
  std::int64_t total = 0;
  for (const auto who : {RUSAGE_SELF, RUSAGE_CHILDREN}) {
    rusage usage{};
    getrusage(who, &usage);
    total += (usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * kNsPerSecond +
             (usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * kNsPerUs;
  }
  return total;
}

}  // namespace

Tiers::Tiers(Kernel& kernel, const WatchSettings& settings)
    : kernel_(kernel), settings_(settings), budget_(settings.budget), cpu_time_(own_cpu_time()) {
  if (settings.traces) start_ring();
}

Tiers::~Tiers() { end_close_look(); }

void Tiers::start_ring() {
  coming_ = worker_.run([this] { return std::make_shared<Ring>(kernel_, settings_.buffer_kb); });
}

void Tiers::end_ring() {
  remover_.run([leaving = std::move(ring_)]() mutable { leaving.reset(); });
  events_written_.reset();
}

const std::shared_ptr<Ring>& Tiers::ring() {
  if (!coming_.valid() || coming_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return ring_;
  try {
    ring_ = coming_.get();
    event_cost_ = ring_->event_cost_ns();
    log::debug(fmt::format("the ring is on, and an event costs {}", format_duration(event_cost_)));
  } catch (const std::exception& error) {
    log::warn(fmt::format("only counters are watched for now, as tracing failed: {}", error.what()));
    retry_at_ = kernel_.steady_ns() + 600 * kNsPerSecond;
  }
  return ring_;
}

void Tiers::close_second(const HostSecond& host, std::uint64_t exits, std::uint64_t close_exits,
                         bool is_quiet) {
  // While the ring is off, the host's switches tell what it would cost.
  auto events = static_cast<std::uint64_t>(static_cast<double>(host.switches) * events_per_switch_);
  if (const auto written = ring() ? std::optional(ring_->events_written()) : std::nullopt) {
    if (const auto before = std::exchange(events_written_, written))
      events = *written - std::min(*before, *written);
    events_per_switch_ =
        std::clamp(static_cast<double>(events) / static_cast<double>(host.switches + 1), 1.0, 4.0);
  }
  // Other VMs' exits are filtered out, which is not free.
  const std::uint64_t close_events =
      close_look_ ? 2 * close_exits + 2 * exits + 4 * host.switches + 4 * host.interrupts : 0;
  disturbed_until();
  const std::int64_t before = std::exchange(cpu_time_, own_cpu_time());
  budget_.close_second(host, {cpu_time_ - before, static_cast<std::int64_t>(events) * event_cost_, has_ring(),
                              static_cast<std::int64_t>(close_events) * event_cost_,
                              is_quiet && !close_look_ && !is_starting()});

  if (close_look_ && (close_look_->over() || !budget_.affords_close_look(true))) end_close_look();
  if (ring_ && !budget_.affords_ring()) {
    log::info(
        fmt::format("the host makes {} scheduler events a second, which is beyond the budget; only counters "
                    "are watched until that passes",
                    format_count(events * kNsPerSecond / static_cast<std::uint64_t>(host.interval))));
    ++ring_drops_;
    end_ring();
  }
  if (ring_ && is_quiet && ring_->worn_out()) end_ring();
  if (!settings_.traces || ring_ || is_starting() || !budget_.affords_ring() || kernel_.steady_ns() < retry_at_)
    return;
  log::info("scheduler events are recorded again");
  start_ring();
}

std::int64_t Tiers::disturbed_until() {
  const std::int64_t now = kernel_.steady_ns();
  if (close_look_) disturbed_until_ = std::max(disturbed_until_, std::min(close_look_->tracing_since(), now));
  if (own_cpu_time() - cpu_time_ > settings_.second_ns / 8) disturbed_until_ = now;
  return disturbed_until_;
}

void Tiers::look_closely(const Vm& vm, bool asks_agent, const std::string& folder) {
  end_close_look();
  log::debug("looking closely at " + vm.name);
  close_look_ = std::make_shared<CloseLook>(kernel_, settings_, vm, asks_agent, folder);
}

void Tiers::end_close_look() {
  disturbed_until();
  if (close_look_) remover_.run([leaving = std::move(close_look_)]() mutable { leaving.reset(); });
}

}  // namespace tsync
