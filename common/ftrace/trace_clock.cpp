#include "common/ftrace/trace_clock.h"

#include <fcntl.h>
#include <sched.h>

#include <atomic>
#include <map>

#include "common/base/cpus.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/ftrace/ring_reader.h"
#include "common/ftrace/x86.h"

namespace tsync {
namespace {

std::int64_t read_posix(clockid_t clock) {
  timespec time{};
  clock_gettime(clock, &time);
  return time.tv_sec * kNsPerSecond + time.tv_nsec;
}

// The coarse clocks show the same tick, so their difference is exact.
std::int64_t wall_clock_setting() {
  for (;;) {
    const std::int64_t monotonic = read_posix(CLOCK_MONOTONIC_COARSE);
    const std::int64_t wall = read_posix(CLOCK_REALTIME_COARSE);
    if (monotonic == read_posix(CLOCK_MONOTONIC_COARSE)) return wall - monotonic;
  }
}

// printk stamps with the scheduler's clock, which user space cannot read. The top buffer's statistics
// show it, as long as that buffer keeps its default clock.
std::optional<std::int64_t> measure_log_clock_lead() {
  constexpr std::string_view kNow = "now ts:";
  const std::string tracefs = require_tracefs();
  if (read_file(tracefs + "/trace_clock").value_or("").find("[local]") == std::string::npos)
    return std::nullopt;
  std::optional<std::int64_t> lead;
  std::int64_t quickest = INT64_MAX;
  for (int attempt = 0; attempt < 3; ++attempt) {
    const std::int64_t before = read_posix(CLOCK_MONOTONIC);
    const std::string stats =
        read_file(fmt::format("{}/per_cpu/cpu{}/stats", tracefs, sched_getcpu())).value_or("");
    const std::int64_t took = read_posix(CLOCK_MONOTONIC) - before;
    for (const std::string_view line : split(stats, "\n")) {
      if (!line.starts_with(kNow) || took >= quickest) continue;
      quickest = took;
      lead = parse_duration(line.substr(kNow.size())) - before - took / 2;
    }
  }
  return lead;
}

}  // namespace

// Writes numbered markers into an instance of its own and reads their stamps back.
class TraceClock::Markers {
 public:
  explicit Markers(const std::string& clock)
      : instance_(clock), input_(instance_.open("trace_marker_raw", O_WRONLY)), ring_(instance_) {
    instance_.set_tracing(true);
  }

  std::uint64_t reserve(std::uint32_t count) { return next_token_.fetch_add(count); }
  void mark(std::uint64_t token) const { input_.write({reinterpret_cast<const char*>(&token), sizeof token}); }

  // Fewer than `count` if the thread has moved, or another has emptied this CPU's buffer.
  std::vector<std::int64_t> collect(std::uint64_t first_token, std::uint32_t count) const {
    std::vector<std::int64_t> stamps;
    ring_.drain(static_cast<std::uint32_t>(sched_getcpu()), [&](const RawRecord& record) {
      if (record.payload.size() < kCommonFieldsSize + sizeof first_token) return;
      const auto token =
          load<std::uint64_t>(record.payload.data() + kCommonFieldsSize, instance_.layout().big_endian);
      if (token - first_token < count) stamps.push_back(record.stamp);
    });
    return stamps;
  }

 private:
  Instance instance_;
  File input_;
  RingReader ring_;
  std::atomic<std::uint64_t> next_token_ = 1;
};

TraceClock::TraceClock(const std::string& name) : log_clock_lead_(measure_log_clock_lead()) {
  const std::map<std::string, clockid_t> posix = {{"mono", CLOCK_MONOTONIC},
                                                  {"mono_raw", CLOCK_MONOTONIC_RAW},
                                                  {"boot", CLOCK_BOOTTIME},
                                                  {"tai", CLOCK_TAI}};
  if (const auto found = posix.find(name); found != posix.end()) {
    posix_clock_ = found->second;
  } else if (name != "x86-tsc") {
    markers_ = std::make_unique<Markers>(name);
  }
}

TraceClock::~TraceClock() = default;

std::int64_t TraceClock::read_directly() const {
  return posix_clock_ ? read_posix(*posix_clock_) : x86::read_tsc();
}

std::int64_t TraceClock::now() const {
  if (!markers_) return read_directly();
  constexpr int kAttempts = 100;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    const std::uint64_t token = markers_->reserve(1);
    markers_->mark(token);
    if (const auto stamps = markers_->collect(token, 1); !stamps.empty()) return stamps[0];
  }
  fail("trace markers do not come back, so this clock cannot be read; use -C mono_raw");
}

Anchor TraceClock::anchor() const {
  constexpr std::int64_t kUndisturbed = kNsPerMs / 2;
  Anchor anchor;
  // A thread that is preempted between the readings would make a clock seem to step.
  for (int attempt = 0; attempt < 4; ++attempt) {
    const std::int64_t before = read_posix(CLOCK_MONOTONIC);
    anchor = {.trace = now(), .wall_ns = read_posix(CLOCK_REALTIME)};
    anchor.monotonic_ns = read_posix(CLOCK_MONOTONIC);
    if (anchor.monotonic_ns - before < kUndisturbed) break;
  }
  if (log_clock_lead_) anchor.log_ns = anchor.monotonic_ns + *log_clock_lead_;
  return anchor;
}

WallSample TraceClock::sample_wall_clock() const {
  std::optional<WallSample> best;
  for (int attempt = 0; attempt < 3 || !best; ++attempt) {  // the first runs from cold caches
    WallSample sample{.setting_ns = wall_clock_setting()};
    sample.earliest = {now()};
    sample.wall_ns = read_posix(CLOCK_REALTIME);
    sample.latest = {now()};
    const bool stepped = sample.setting_ns != wall_clock_setting();
    if (!stepped && (!best || sample.latest - sample.earliest < best->latest - best->earliest)) best = sample;
  }
  return *best;
}

TraceClock::RawSample TraceClock::sample_beside_mono_raw() const {
  const std::int64_t first = read_posix(CLOCK_MONOTONIC_RAW);
  if (posix_clock_ == CLOCK_MONOTONIC_RAW) return {first, first, first};
  return {first, now(), read_posix(CLOCK_MONOTONIC_RAW)};
}

std::vector<std::int64_t> TraceClock::read_between_exits(std::uint32_t first_number,
                                                         std::uint32_t count) const {
  std::vector<std::int64_t> stamps(count);
  const std::uint64_t token = markers_ ? markers_->reserve(count) : 0;
  for (std::uint32_t i = 0; i < count; ++i) {
    x86::exit_to_host(first_number + i);
    if (markers_) {
      markers_->mark(token + i);
    } else {
      stamps[i] = read_directly();
    }
  }
  x86::exit_to_host(first_number + count);
  if (markers_) stamps = markers_->collect(token, count);
  if (stamps.size() != count) stamps.clear();
  return stamps;
}

std::vector<std::string> system_wide_clocks() {
  std::vector<std::string> clocks = {"mono", "mono_raw", "boot", "tai"};
  // The kernel keeps time by the TSC only while it finds the CPUs' TSCs in step.
  const auto source = read_file("/sys/devices/system/clocksource/clocksource0/current_clocksource");
  if (trim(source.value_or("")) == "tsc") clocks.emplace_back("x86-tsc");
  return clocks;
}

}  // namespace tsync
