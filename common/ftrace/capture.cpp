#include "common/ftrace/capture.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "common/base/cpus.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace tsync {
namespace {

constexpr std::size_t kMessageBytes = 256 << 10;
constexpr std::int64_t kFlushInterval = 400 * kNsPerMs;  // so that a sudden end loses under a second
constexpr int kRestMs = 2;  // before Linux 6.1, poll ignores buffer_percent and wakes for every event
constexpr int kTripwireMs = 100;

}  // namespace

Capture::Capture(TraceSpec spec, const std::string& clock, CaptureSink sink)
    : spec_(std::move(spec)),
      sink_(std::move(sink)),
      instance_(clock, spec_.markers ? Instance::Markers::kEvenFromTop : Instance::Markers::kIfCopied),
      events_(apply(spec_, instance_)),
      tripwires_(spec_, events_, instance_),
      ring_(instance_),
      message_(kMessageBytes),
      gap_before_(ring_.cpu_count()),
      stop_signal_(eventfd(0, EFD_CLOEXEC), "eventfd") {
  if (!stop_signal_) fail("cannot make an eventfd: {}", errno_text());
  instance_.try_write("buffer_percent", "20");  // read-only on some kernels
  describe_kernel(instance_, events_, sink_.metadata);
  describe_symbols(sink_.metadata);
  task_names_.report_running(sink_.metadata);
  if (spec_.user_stacks) describe_process_maps(spec_.pids, sink_.metadata);

  thread_ = std::thread([this] {
    try {
      avoid_isolated_cpus();
      spec_.hold ? watch() : stream();
    } catch (...) {
      failure_ = std::current_exception();
    }
  });
}

Capture::~Capture() { join(); }

void Capture::limit_defaults(const std::vector<std::string>& names, const std::string& thread_filter) const {
  for (const auto& [event, choice] : events_) {
    if (contains(names, choice->pattern) && choice->optional && choice->filter.empty())
      instance_.write("events/" + event + "/filter", thread_filter);
  }
}

void Capture::start() {
  instance_.set_tracing(true);
  tracing_ = true;
}

void Capture::join() {
  if (!thread_.joinable()) return;
  eventfd_write(stop_signal_.descriptor(), 1);
  thread_.join();
}

void Capture::flush() {
  const std::lock_guard lock(flushing_);
  instance_.set_tracing(false);
  forward_all();
  tripwires_.rearm();
  triggered_ = false;
  instance_.set_tracing(true);
  describe_ending();
}

void Capture::stop() {
  tracing_ = false;
  instance_.set_tracing(false);
  join();
  instance_.set_tracing(false);  // the thread may have taken the first for another's doing
  if (failure_) std::rethrow_exception(failure_);
  if (spec_.hold) return;
  forward_all();
  describe_ending();
}

void Capture::describe_ending() {
  task_names_.report_recent(sink_.metadata);
  offline_.look();
  offline_.report(sink_.metadata);
  describe_cpu_stats(instance_, sink_.metadata);
  if (spec_.user_stacks) describe_process_maps(spec_.pids, sink_.metadata);
}

// True if there may be more.
bool Capture::forward(std::uint32_t cpu, bool stop_when_caught_up) {
  const std::size_t size = ring_.read(cpu, message_, stop_when_caught_up);
  if (size == 0) return false;
  if (gap_before_[cpu]) mark_loss(message_.data(), layout());
  gap_before_[cpu] = false;
  sink_.pages(cpu, {message_.data(), size});
  return size == message_.size();
}

void Capture::forward_all() {
  for (std::uint32_t cpu = 0; cpu < ring_.cpu_count(); ++cpu) {
    while (forward(cpu, false)) {
    }
  }
}

// As cyclictest --breaktrace does to the top buffer.
bool Capture::switched_off_by_another() const {
  return spec_.markers && tracing_ && instance_.read("tracing_on").starts_with('0') && tracing_;
}

void Capture::stream() {
  const std::uint32_t cpus = ring_.cpu_count();
  std::vector<pollfd> waits(cpus + 1, {stop_signal_.descriptor(), POLLIN, 0});
  for (std::uint32_t cpu = 0; cpu < cpus; ++cpu) waits[cpu].fd = ring_.descriptor(cpu);
  std::vector<bool> behind(cpus);
  bool any_behind = false;

  for (std::int64_t next_flush = steady_ns() + kFlushInterval;;) {
    if (!any_behind) poll(&waits.back(), 1, kRestMs);
    const std::int64_t patience =
        any_behind ? 0 : std::max<std::int64_t>(next_flush - steady_ns(), 0) / kNsPerMs + 1;
    poll(waits.data(), waits.size(), static_cast<int>(patience));
    if (waits.back().revents != 0) return;

    const bool due = steady_ns() >= next_flush;
    any_behind = false;
    for (std::uint32_t cpu = 0; cpu < cpus; ++cpu) {
      if ((waits[cpu].revents & (POLLERR | POLLNVAL)) != 0)
        waits[cpu].fd = -1;  // no buffer yet: left to the timer
      if (due || behind[cpu] || (waits[cpu].revents & POLLIN) != 0) behind[cpu] = forward(cpu, true);
      any_behind = any_behind || behind[cpu];
    }
    if (!due) continue;
    if (switched_off_by_another()) {
      forward_all();
      gap_before_.assign(cpus, true);
      instance_.set_tracing(true);
    }
    if (tracing_) {
      task_names_.report_recent(sink_.metadata);
      offline_.look();
      offline_.report(sink_.metadata);
    }
    next_flush = steady_ns() + kFlushInterval;
  }
}

void Capture::watch() {
  pollfd stop{stop_signal_.descriptor(), POLLIN, 0};
  const int pace = tripwires_.empty() ? static_cast<int>(kFlushInterval / kNsPerMs) : kTripwireMs;
  for (std::int64_t next_names = 0; poll(&stop, 1, pace) <= 0;) {
    const std::lock_guard lock(flushing_);
    if (!tracing_) continue;
    if (steady_ns() >= next_names) {
      task_names_.report_recent(sink_.metadata);
      offline_.look();
      next_names = steady_ns() + kFlushInterval;
    }
    if (triggered_) continue;
    const auto cause = switched_off_by_another() ? "a program that switched tracing off" : tripwires_.fired();
    triggered_ = cause.has_value();
    if (cause) sink_.triggered(*cause);
  }
}

}  // namespace tsync
