#include "host/live/vcpu_counters.h"

#include <fcntl.h>
#include <linux/kvm.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace tsync {
namespace {

File open_thread_file(const VmDirectory& host, std::int32_t thread, const char* name) {
  const std::string path = fmt::format("{0}/proc/{1}/task/{1}/{2}", host.root(), thread, name);
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0 && errno == EMFILE)
    fail("cannot open {}: this process has too many files open; raise ulimit -n", path);
  return {descriptor, {}};
}

// Empty once the thread is gone.
std::string_view read_again(const File& file, std::span<char> room) {
  return {room.data(), static_cast<std::size_t>(
                           std::max<ssize_t>(pread(file.descriptor(), room.data(), room.size(), 0), 0))};
}

}  // namespace

SchedStat::SchedStat(const VmDirectory& host, std::int32_t thread)
    : file_(open_thread_file(host, thread, "schedstat")) {
  advance();
}

std::optional<SchedStat::Counts> SchedStat::advance() {
  std::array<char, 80> room;
  const std::string_view text = read_again(file_, room);
  const char* const end = text.data() + text.size();
  const char* next = text.data();
  Counts totals;
  for (std::int64_t* count : {&totals.run, &totals.wait, &totals.slices}) {
    if (next >= end) return std::nullopt;
    next = std::from_chars(next, end, *count).ptr + 1;
  }
  const Counts before = std::exchange(totals_, totals);
  return Counts{totals.run - before.run, totals.wait - before.wait, totals.slices - before.slices};
}

VcpuCounters::VcpuCounters(const VmDirectory& host, std::int32_t thread, std::int64_t now)
    : host_(host),
      thread_(thread),
      schedstat_(host, thread),
      stat_(open_thread_file(host, thread, "stat")),
      polled_at_(now) {}

std::optional<ThreadStat> VcpuCounters::read_stat() {
  std::array<char, 1024> room;
  return ThreadStat::parse(read_again(stat_, room));
}

// A halt is a light sleep within KVM_RUN. Only root may ask what a thread sleeps in.
VcpuCounters::Pose VcpuCounters::look() {
  static const CpuList tickless = isolated_cpus();
  const auto stat = read_stat();
  if (!stat || stat->state == 'Z' || stat->state == 'X') return Pose::kUnseen;
  is_tickless_ = contains(tickless, stat->cpu);
  if (stat->state != 'S') return stat->state == 'R' ? Pose::kRunnable : Pose::kBlocked;
  if (pose_ != Pose::kMoving) return pose_;
  const auto call = system_call_of(host_, thread_);
  if (!call) return Pose::kUnseen;
  return call->first == SYS_ioctl && static_cast<std::uint32_t>(call->second) == KVM_RUN ? Pose::kHalted
                                                                                         : Pose::kBlocked;
}

VcpuMoment VcpuCounters::stood_still(std::int64_t interval, bool thorough) {
  // Where there is no tick, a running thread's time is brought up to date only once a second.
  constexpr std::int64_t kSlowestUpdate = 2 * kNsPerSecond;
  constexpr std::int64_t kTick = 10 * kNsPerMs;
  const Pose before = pose_;
  still_ += interval;
  if (still_ <= 2 * kTick) return {};
  if (pose_ == Pose::kMoving || (thorough && pose_ != Pose::kRunnable)) pose_ = look();
  if (pose_ == Pose::kHalted && (thorough || before == Pose::kMoving)) asleep_at_ = polled_at_;
  if (pose_ == Pose::kBlocked) {
    const std::int64_t fresh = still_ - std::exchange(told_, still_);
    return {.blocked = fresh, .stall = still_, .stuck = true};
  }
  if (pose_ != Pose::kRunnable || before != Pose::kRunnable || (is_tickless_ && still_ < kSlowestUpdate))
    return {};
  told_ += interval;
  return {.runnable = interval, .stall = told_, .stuck = true};
}

VcpuMoment VcpuCounters::poll(std::int64_t now, bool thorough) {
  const std::int64_t interval = now - std::exchange(polled_at_, now);
  const auto counts = schedstat_.advance();
  if (!counts) return {};
  if (counts->run == 0 && counts->wait == 0 && counts->slices == 0) return stood_still(interval, thorough);

  // From Linux 6.12, a sleeper that is moved to another CPU can have its sleep counted as a wait.
  const std::int64_t wait = std::min(counts->wait, now - asleep_at_);
  const bool was_blocked = pose_ == Pose::kBlocked;
  const std::int64_t told_as_wait = was_blocked ? 0 : told_;
  const VcpuMoment moment{
      .running = counts->run,
      .runnable = std::max<std::int64_t>(wait - told_as_wait, 0),
      .slices = counts->slices,
      .stall = std::max({wait / std::max<std::int64_t>(counts->slices, 1), std::min(told_as_wait, wait)})};
  slept_ += still_ + interval - counts->run - wait - (was_blocked ? told_ : 0);
  // It may have got its CPU only this instant, with the halt's end yet to be counted.
  maybe_open_ = std::max<std::int64_t>(interval - counts->run, 0) + (was_blocked ? 0 : still_);
  pose_ = Pose::kMoving;
  still_ = told_ = 0;
  return moment;
}

}  // namespace tsync
