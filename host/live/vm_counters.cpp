#include "host/live/vm_counters.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace tsync {
namespace {

bool serves_devices(const VmDirectory& host, const Vm& vm, std::int32_t thread) {
  const std::string name = thread_file(host, thread, "comm");
  return thread == vm.pid || name.starts_with("vhost-") || name.starts_with("IO ");
}

}  // namespace

VcpuTimes VmSecond::sum() const {
  VcpuTimes all{.blocked = briefly_blocked};
  for (const Vcpu& vcpu : vcpus) all += vcpu.times;
  return all;
}

double VmSecond::demand() const {
  const VcpuTimes all = sum();
  return static_cast<double>(all.running + all.stolen + all.throttled) /
         static_cast<double>(std::max<std::int64_t>(interval, 1));
}

VmCounters::VmCounters(const VmDirectory& host, const Vm& vm, std::int64_t now)
    : host_(host), hierarchy_(cpu_hierarchy(host)), began_(now) {
  constexpr std::size_t kMostHelpers = 16;
  for (std::uint32_t number = 0; number < vm.vcpu_threads.size(); ++number) {
    if (vm.vcpu_threads[number] == 0) continue;
    vcpus_.emplace_back(host, vm.vcpu_threads[number], now);
    second_.vcpus.push_back({number, vm.vcpu_threads[number]});
    throttled_above(vm.vcpu_threads[number]);
  }
  outside_.resize(vcpus_.size());
  moments_.resize(vcpus_.size());
  for (const std::int32_t thread : vm.helper_threads) {
    if (helpers_.size() < kMostHelpers && serves_devices(host, vm, thread)) helpers_.emplace_back(host, thread);
  }
  if (const auto folders = host.vcpu_folders(vm.pid); !folders.empty())
    kvm_folder_ = File(open((folders[0] + "/..").c_str(), O_PATH | O_CLOEXEC), {});
  exits_.to(kvm_counter("exits"));
}

std::optional<std::uint64_t> VmCounters::kvm_counter(const char* name) const {
  if (!kvm_folder_) return std::nullopt;
  const File file(openat(kvm_folder_.descriptor(), name, O_RDONLY | O_CLOEXEC), {});
  std::array<char, 32> text;
  const ssize_t size = file ? read(file.descriptor(), text.data(), text.size()) : 0;
  return size > 0 ? parse_integer<std::uint64_t>(trim({text.data(), static_cast<std::size_t>(size)}))
                  : std::nullopt;
}

const std::vector<VcpuMoment>& VmCounters::poll(std::int64_t now, bool thorough) {
  if (thorough) halted_before_poll_ = kvm_counter("halt_wait_ns");
  for (std::size_t i = 0; i < vcpus_.size(); ++i) {
    const VcpuMoment& moment = moments_[i] = vcpus_[i].poll(now, thorough);
    second_.vcpus[i].times += {.running = moment.running, .stolen = moment.runnable, .blocked = moment.blocked};
    second_.vcpus[i].stall = std::max(second_.vcpus[i].stall, moment.stall);
    outside_[i].slices += moment.slices;
  }
  return moments_;
}

// Since the last reading, and summed over the CPUs.
std::int64_t VmCounters::throttled_above(std::int32_t thread) {
  constexpr std::size_t kMostCgroups = 4096;
  if (throttles_.size() > kMostCgroups) throttles_.clear();
  std::uint64_t throttled = 0;
  for (std::string path = cgroup_of(host_, thread); path.size() > 1; path.resize(path.rfind('/'))) {
    const std::string counters = read_file(hierarchy_ + path + "/cpu.stat").value_or("");
    const auto microseconds = counter_named("throttled_usec", counters);  // version 1 has the other name
    throttled +=
        throttles_[path]
            .to(microseconds ? *microseconds * kNsPerUs : counter_named("throttled_time", counters).value_or(0))
            .value_or(0);
  }
  return static_cast<std::int64_t>(throttled);
}

// To the scheduler a throttled thread is runnable. cpu.stat is dear, so it is read only where time was lost.
void VmCounters::tell_throttled_from_stolen() {
  std::int64_t throttled = 0;
  std::int64_t runnable = 0;
  const auto waited = [&](const VmSecond::Vcpu& vcpu) { return vcpu.times.stolen > second_.interval / 25; };
  for (const VmSecond::Vcpu& vcpu : second_.vcpus) {
    if (!waited(vcpu)) continue;
    throttled += throttled_above(vcpu.thread);
    runnable += vcpu.times.stolen;
  }
  for (VmSecond::Vcpu& vcpu : second_.vcpus) {
    if (!waited(vcpu) || throttled == 0) continue;
    vcpu.times.throttled = static_cast<std::int64_t>(
        static_cast<double>(vcpu.times.stolen) *
        std::min(static_cast<double>(throttled) / static_cast<double>(runnable), 1.0));
    vcpu.times.stolen -= vcpu.times.throttled;
  }
}

// Sleep that KVM does not count as halted is blocked. It counts a halt once that is over, and for the whole VM,
// so the sum is known only between two bounds. Only what the lower one proves is told.
std::int64_t VmCounters::find_brief_blocks() {
  if (!halted_before_poll_) return 0;
  std::int64_t at_least = -static_cast<std::int64_t>(*halted_before_poll_);
  std::int64_t at_most = at_least;
  for (const VcpuCounters& vcpu : vcpus_) {
    at_least += vcpu.slept_at_least();
    at_most += vcpu.slept_at_most();
  }
  const std::int64_t before = std::min(blocked_so_far_.value_or(at_most), at_most);
  blocked_so_far_ = before;
  if (at_least <= before) return 0;
  // A halt of any length may have ended during the poll, so a block takes a second reading to prove.
  if (const auto halted = kvm_counter("halt_wait_ns"))
    blocked_so_far_ = std::max(before, at_least - static_cast<std::int64_t>(*halted - *halted_before_poll_));
  return *blocked_so_far_ - before;
}

std::optional<std::uint64_t> VmCounters::kvm_sum(std::initializer_list<const char*> names) const {
  std::uint64_t sum = 0;
  for (const char* name : names) {
    const auto count = kvm_counter(name);
    if (!count) return std::nullopt;
    sum += *count;
  }
  return sum;
}

// Ticks sample a guest that keeps time with them always at one point of its work, so they are believed only as
// far as its exits can account for them. Polling before a halt is no loss. These counters are read only while
// that matters.
std::int64_t VmCounters::credible(std::int64_t sampled, std::optional<std::uint64_t> exits) {
  constexpr std::uint64_t kPlainExit = 2 * kNsPerUs;
  constexpr std::uint64_t kHeavyExit = 2 * kNsPerMs;
  const bool matters = sampled > second_.interval / 20;
  const auto polled = matters ? kvm_sum({"halt_poll_success_ns", "halt_poll_fail_ns"}) : std::nullopt;
  const auto polling = polling_.to(polled);
  const auto heavy = heavy_exits_.to(matters ? kvm_sum({"io_exits", "mmio_exits", "pf_fixed"}) : std::nullopt);
  if (polled && !polling) return 0;
  const std::int64_t working = sampled - static_cast<std::int64_t>(polling.value_or(0));
  return heavy && exits
             ? std::min(working, static_cast<std::int64_t>(*exits * kPlainExit + *heavy * kHeavyExit))
             : working;
}

// By the ticks that found a vCPU's thread outside the guest, other than to halt, or its CPU in an interrupt.
std::int64_t VmCounters::find_overhead(const HostSecond& host, std::optional<std::uint64_t> exits) {
  constexpr std::int64_t kToSleepAndWake = 25 * kNsPerUs;
  std::int64_t outside = 0;
  std::int64_t for_halts = 0;
  std::int64_t interrupted = 0;
  for (std::size_t i = 0; i < vcpus_.size(); ++i) {
    const auto stat =
        second_.vcpus[i].times.running > second_.interval / 20 ? vcpus_[i].read_stat() : std::nullopt;
    const auto [before, slices] =
        std::exchange(outside_[i], {stat ? std::optional(stat->cpu_ticks - stat->guest_ticks) : std::nullopt});
    if (!stat || !before) continue;
    const std::int64_t own = ticks_to_ns(stat->cpu_ticks - stat->guest_ticks - *before);
    if (own - slices * kToSleepAndWake > outside - for_halts)
      std::tie(outside, for_halts) = std::pair(own, slices * kToSleepAndWake);
    if (stat->cpu < host.in_interrupts.size())
      interrupted = std::max(interrupted, host.in_interrupts[stat->cpu]);
  }
  return std::max(interrupted, credible(outside, exits) - for_halts);
}

VmSecond VmCounters::close_second(std::int64_t now, const HostSecond& host) {
  second_.interval = std::max<std::int64_t>(now - std::exchange(began_, now), 1);
  tell_throttled_from_stolen();
  VmSecond closed = second_;
  closed.briefly_blocked = find_brief_blocks();
  closed.exits = exits_.to(kvm_counter("exits"));
  closed.overhead = find_overhead(host, closed.exits);
  for (SchedStat& helper : helpers_)
    closed.helper_wait = std::max(closed.helper_wait, helper.advance().value_or(SchedStat::Counts{}).wait);
  closed.swap_faults = faults_.to(host.swapped_in ? kvm_counter("pf_fixed") : std::nullopt).value_or(0);
  for (VmSecond::Vcpu& vcpu : second_.vcpus) vcpu = {vcpu.number, vcpu.thread};
  return closed;
}

}  // namespace tsync
