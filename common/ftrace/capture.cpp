#include "common/ftrace/capture.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "common/base/cpus.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/ftrace/buffer_size.h"

namespace tsync {
namespace {

constexpr std::size_t kMessageBytes = 256 << 10;
constexpr std::int64_t kFlushInterval = 400 * kNsPerMs;  // so that a sudden end loses under a second
constexpr int kRestMs = 2;  // before Linux 6.1, poll ignores buffer_percent and wakes for every event
constexpr int kTripwireMs = 100;

}  // namespace

Capture::Capture(TraceSpec spec, const std::string& clock, CaptureSink sink, const std::vector<Kprobe>& probes)
    : spec_(std::move(spec)),
      sink_(std::move(sink)),
      probes_(probes),
      instance_(clock, spec_.markers ? Instance::Markers::kEvenFromTop : Instance::Markers::kIfCopied),
      // To remove a probe empties every buffer in which it was enabled, and the top one is not ours to empty.
      events_(apply(spec_, instance_, instance_.is_top() ? std::vector<std::string>() : probes_.events())),
      tripwires_(spec_, events_, instance_),
      ring_(instance_),
      message_(kMessageBytes),
      gap_before_(ring_.cpu_count()),
      flowing_(!spec_.hold),
      dropped_last_(ring_.cpu_count()),
      news_(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd") {
  if (!news_) fail("cannot make an eventfd: {}", errno_text());
  for (const auto cpu : spec_.buffer_kb != 0 ? resize_buffers(instance_, spec_.buffer_kb) : CpuList{})
    sink_.metadata({Metadata::Type::kNote,
                    {},
                    fmt::format("-b was not applied to CPU {}, which a real-time task never leaves", cpu)});
  instance_.try_write("buffer_percent", "20");  // read-only on some kernels
  describe_kernel(instance_, events_, sink_.metadata);
  describe_symbols(sink_.metadata);
  task_names_.report_running(sink_.metadata);
  if (spec_.user_stacks) describe_process_maps(spec_.pids, sink_.metadata);

  thread_ = std::thread([this] {
    try {
      avoid_isolated_cpus();
      work();
    } catch (const std::exception& error) {
      failure_ = std::current_exception();
      sink_.failed(fmt::format("the trace can no longer be read: {}", error.what()));
    }
  });
}

Capture::~Capture() { join(); }

std::vector<std::string> Capture::defaults_among(const std::vector<std::string>& names) const {
  std::vector<std::string> found;
  for (const auto& [event, choice] : events_) {
    if (contains(names, choice->pattern) && choice->optional) found.push_back(event);
  }
  return found;
}

void Capture::filter_defaults(const std::vector<std::string>& names, const std::string& filter) const {
  for (const std::string& event : defaults_among(names)) {
    if (events_.at(event)->filter.empty()) instance_.write("events/" + event + "/filter", filter);
  }
}

void Capture::sieve_defaults(const std::vector<std::string>& names, std::vector<std::int32_t> threads) {
  const auto id_of = [this](const std::string& event) {
    const auto [known, fresh] = ids_.try_emplace(event);
    if (fresh)
      known->second = static_cast<std::uint16_t>(
          field_attribute(instance_.read("events/" + event + "/format"), "name:", "ID: "));
    return known->second;
  };
  std::sort(threads.begin(), threads.end());
  Sieve sieve{.stacks = {id_of("ftrace/kernel_stack"), id_of("ftrace/user_stack")},
              .threads = std::move(threads)};
  for (const std::string& event : defaults_among(names)) sieve.events.push_back(id_of(event));
  const std::lock_guard lock(sieving_);
  sieve_ = std::make_shared<Sieve>(std::move(sieve));
}

void Capture::start() {
  instance_.set_tracing(true);
  tracing_ = true;
}

void Capture::join() {
  if (!thread_.joinable()) return;
  ending_ = true;
  eventfd_write(news_.descriptor(), 1);
  thread_.join();
}

void Capture::release() {
  flowing_ = true;
  eventfd_write(news_.descriptor(), 1);
}

void Capture::hold() {
  constexpr std::uint64_t kKernelDefaultKb = 1408;
  const std::lock_guard lock(reading_);
  flowing_ = false;
  do_chores();
  for (std::uint32_t cpu = 0; cpu < ring_.cpu_count(); ++cpu) {
    // Twice the ring holds all that was written before now, even if a flood keeps ahead of us.
    auto allowance = 2 * std::max(spec_.buffer_kb, kKernelDefaultKb) * 1024 / kMessageBytes + 1;
    while (forward(cpu, true) && --allowance > 0) {
    }
  }
  look_for_triggers();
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
  std::unique_lock lock(sieving_);
  const auto sieve = sieve_;
  lock.unlock();
  const std::size_t kept = sieve ? sieve->apply({message_.data(), size}, layout(), dropped_last_[cpu]) : size;
  if (kept > 0) sink_.pages(cpu, {message_.data(), kept});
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

void Capture::look_for_triggers() {
  if (!spec_.hold || !tracing_ || triggered_) return;
  const auto cause = switched_off_by_another() ? "a program that switched tracing off" : tripwires_.fired();
  triggered_ = cause.has_value();
  if (cause) sink_.triggered(*cause);
}

// It waits for the kernel, so it comes only once the buffers are safe.
void Capture::rearm() {
  if (switched_off_by_another()) {
    forward_all();
    gap_before_.assign(ring_.cpu_count(), true);
    instance_.set_tracing(true);
  }
  if (std::exchange(triggered_, false)) tripwires_.rearm();
}

void Capture::do_chores() {
  look_for_triggers();
  rearm();
  if (!tracing_) return;
  task_names_.report_recent(sink_.metadata);
  offline_.look();
  offline_.report(sink_.metadata);
}

// The last of `waits` is for news.
void Capture::wait_for_pages(std::vector<pollfd>& waits, bool any_behind) const {
  for (pollfd& wait : waits) wait.revents = 0;
  if (!flowing_) {
    poll(&waits.back(), 1, tripwires_.empty() ? static_cast<int>(kFlushInterval / kNsPerMs) : kTripwireMs);
  } else if (!any_behind && poll(&waits.back(), 1, kRestMs) == 0) {
    poll(waits.data(), waits.size(),
         static_cast<int>(std::max<std::int64_t>(chores_due_ - steady_ns(), 0) / kNsPerMs + 1));
  } else {
    poll(waits.data(), waits.size(), 0);
  }
}

void Capture::work() {
  const std::uint32_t cpus = ring_.cpu_count();
  std::vector<pollfd> waits(cpus + 1, {news_.descriptor(), POLLIN, 0});
  for (std::uint32_t cpu = 0; cpu < cpus; ++cpu) waits[cpu].fd = ring_.descriptor(cpu);
  std::vector<bool> behind(cpus);
  for (bool any_behind = false; wait_for_pages(waits, any_behind), !ending_;) {
    eventfd_t count = 0;
    const bool released = waits.back().revents != 0 && eventfd_read(news_.descriptor(), &count) == 0;
    if (ending_) return;
    const std::lock_guard lock(reading_);
    const bool due = steady_ns() >= chores_due_;
    if (due) chores_due_ = steady_ns() + kFlushInterval;
    any_behind = false;
    if (!flowing_) {
      look_for_triggers();
      if (due && tracing_) task_names_.report_recent(sink_.metadata);
      if (due) offline_.look();
      continue;
    }
    for (std::uint32_t cpu = 0; cpu < cpus; ++cpu) {
      if ((waits[cpu].revents & (POLLERR | POLLNVAL)) != 0)
        waits[cpu].fd = -1;  // no buffer yet: left to the timer
      if (due || released || behind[cpu] || (waits[cpu].revents & POLLIN) != 0)
        behind[cpu] = forward(cpu, true);
      any_behind = any_behind || behind[cpu];
    }
    if (due && !released) do_chores();
  }
}

}  // namespace tsync
