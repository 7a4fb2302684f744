#include "host/live/triggers.h"

#include <algorithm>

#include "common/base/error.h"

namespace tsync {

Triggers::Triggers(const TriggerLevels& levels, std::int64_t now, bool is_booting)
    : levels_(levels),
      polled_at_(now),
      booted_by_(now + (is_booting ? 30 * kNsPerSecond : 0)),
      ran_(is_booting ? 0 : kNsPerSecond) {}

void Triggers::take(const std::vector<VcpuMoment>& moments, std::int64_t now, std::vector<Trip>& trips) {
  constexpr double kMemory = 30e9;  // of the usual share
  constexpr std::int64_t kUnderWay =
      100 * kNsPerMs;  // until it has run so long, its manager may hold it paused
  const std::int64_t interval = std::max<std::int64_t>(now - std::exchange(polled_at_, now), 1);
  const auto length = static_cast<double>(interval);
  windows_.resize(moments.size());
  for (std::size_t i = 0; i < moments.size(); ++i) {
    const VcpuMoment& moment = moments[i];
    Window& window = windows_[i];
    ran_ += moment.running;
    if (moment.runnable > 0) window.waits.emplace_back(now, moment.runnable);
    window.sum += moment.runnable;
    for (; !window.waits.empty() && window.waits.front().first <= now - kNsPerSecond + interval / 2 &&
           window.waits.front().first != now;
         window.waits.pop_front())
      window.sum -= window.waits.front().second;
    const double unusual = static_cast<double>(moment.runnable) - window.usual_share * length;
    window.usual_share += std::min(unusual, levels_.share * length) / std::max(kMemory, length);

    const std::int64_t since = now - interval - moment.stall;
    if (moment.blocked > 0 && moment.stall >= levels_.stall_ns) {
      if (ran_ > kUnderWay)
        trips.push_back({Symptom::kBlocked, since, true,
                         fmt::format("a vCPU was blocked for {} or more", format_duration(moment.stall))});
    } else if (moment.stall >= levels_.stall_ns || unusual >= static_cast<double>(levels_.stall_ns)) {
      trips.push_back({moment.stuck && moment.stall >= kNsPerSecond ? Symptom::kStarved
                       : moment.stall >= levels_.stall_ns           ? Symptom::kStalled
                                                                    : Symptom::kWaiting,
                       std::min(since, now - interval - moment.runnable), moment.stuck,
                       fmt::format("a vCPU waited {} or more for a CPU",
                                   format_duration(std::max(moment.stall, moment.runnable)))});
    } else if (static_cast<double>(moment.runnable) > levels_.share * length / 2 &&
               static_cast<double>(window.sum) >=
                   levels_.share * static_cast<double>(std::max(interval, kNsPerSecond))) {
      trips.push_back({Symptom::kWaiting, now - std::max(interval, kNsPerSecond), false,
                       fmt::format("a vCPU waited {} of a second for a CPU", format_duration(window.sum))});
    }
  }
}

void Triggers::take(const VmSecond& second, std::int64_t now, std::vector<Trip>& trips) const {
  constexpr std::uint64_t kManyFaults = 50;
  const auto test = [&](Symptom symptom, std::int64_t lost, const char* text) {
    if (static_cast<double>(lost) >= std::max(levels_.share * static_cast<double>(second.interval), 50e6))
      trips.push_back(
          {symptom, now - 2 * second.interval, true,
           fmt::format(fmt::runtime(text), format_duration(lost), format_duration(second.interval))});
  };
  for (const VmSecond::Vcpu& vcpu : second.vcpus)
    test(Symptom::kThrottled, vcpu.times.throttled, "a vCPU was throttled for {} in {}");
  if (now < booted_by_) return;
  test(Symptom::kBlocked, second.briefly_blocked, "its vCPUs were blocked for {} in {}");
  test(Symptom::kOverhead, second.overhead, "a vCPU ran outside the guest for {} in {}");
  test(Symptom::kHelperWaiting, second.helper_wait, "a helper thread waited {} in {} for a CPU");
  if (second.swap_faults >= kManyFaults)
    trips.push_back({Symptom::kSwapping, now - 2 * second.interval, true,
                     fmt::format("it made {} page faults while the host read from swap",
                                 format_count(second.swap_faults))});
}

}  // namespace tsync
