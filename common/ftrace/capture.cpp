#include "common/ftrace/capture.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "common/base/cpus.h"
#include "common/base/units.h"

namespace tsync {
namespace {

constexpr std::size_t kMessageBytes = 256 << 10;
constexpr std::int64_t kFlushInterval = 400 * kNsPerMs;  // so that a sudden end loses under a second
constexpr int kRestMs = 2;  // before Linux 6.1, poll ignores buffer_percent and wakes for every event

}  // namespace

Capture::Capture(TraceSpec spec, const std::string& clock, CaptureSink sink)
    : spec_(std::move(spec)),
      sink_(std::move(sink)),
      instance_(clock),
      events_(apply(spec_, instance_)),
      ring_(instance_),
      stop_signal_(eventfd(0, EFD_CLOEXEC), "eventfd") {
  if (!stop_signal_) fail("cannot make an eventfd: {}", errno_text());
  instance_.try_write("buffer_percent", "20");  // read-only on some kernels
  describe_kernel(instance_, events_, sink_.metadata);
  describe_symbols(sink_.metadata);
  task_names_.report_running(sink_.metadata);
  if (spec_.user_stacks) describe_process_maps(spec_.pids, sink_.metadata);
}

Capture::~Capture() { join(); }

void Capture::limit_defaults(const std::string& system, const std::string& thread_filter) const {
  for (const auto& [event, choice] : events_) {
    if (event.starts_with(system + "/") && choice->optional && choice->filter.empty()) {
      instance_.write("events/" + event + "/filter", thread_filter);
    }
  }
}

void Capture::start() {
  instance_.set_tracing(true);
  thread_ = std::thread([this] {
    try {
      pump();
    } catch (...) {
      failure_ = std::current_exception();
    }
  });
}

void Capture::join() {
  if (!thread_.joinable()) return;
  eventfd_write(stop_signal_.descriptor(), 1);
  thread_.join();
}

void Capture::stop() {
  instance_.set_tracing(false);
  join();
  if (failure_) std::rethrow_exception(failure_);
  for (std::uint32_t cpu = 0; cpu < ring_.cpu_count(); ++cpu) {
    while (forward(cpu, false)) {
    }
  }
  task_names_.report_recent(sink_.metadata);
  describe_cpu_stats(instance_, sink_.metadata);
  if (spec_.user_stacks) describe_process_maps(spec_.pids, sink_.metadata);
}

bool Capture::forward(std::uint32_t cpu, bool stop_when_caught_up) {
  Pages pages{cpu, {}};
  pages.data.reserve(kMessageBytes);
  const bool more = ring_.read(cpu, pages.data, kMessageBytes, stop_when_caught_up);
  if (!pages.data.empty()) sink_.pages(std::move(pages));
  return more;
}

void Capture::pump() {
  avoid_isolated_cpus();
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
    const bool flush = steady_ns() >= next_flush;
    any_behind = false;
    for (std::uint32_t cpu = 0; cpu < cpus; ++cpu) {
      if ((waits[cpu].revents & (POLLERR | POLLNVAL)) != 0)
        waits[cpu].fd = -1;  // no buffer yet: left to the timer
      if (flush || behind[cpu] || (waits[cpu].revents & POLLIN) != 0) behind[cpu] = forward(cpu, true);
      any_behind = any_behind || behind[cpu];
    }
    if (flush) {
      task_names_.report_recent(sink_.metadata);
      next_flush = steady_ns() + kFlushInterval;
    }
  }
}

}  // namespace tsync
