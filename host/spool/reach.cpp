#include "host/spool/reach.h"

#include "common/base/units.h"

namespace tsync {
namespace {

double ns_per_tick(const MachineRecord& host) {
  if (host.scale) return static_cast<double>(host.scale.to_ns(kNsPerSecond)) / kNsPerSecond;
  const auto& anchors = host.annex.anchors;
  if (anchors.size() < 2 || anchors.back().trace <= anchors.front().trace) return 1;
  return static_cast<double>(Wide{anchors.back().monotonic_ns} - anchors.front().monotonic_ns) /
         static_cast<double>(Wide{anchors.back().trace} - anchors.front().trace);
}

}  // namespace

void measure_reach(std::deque<FinishedMachine>& machines) {
  SpooledMachine& host = machines.front().spool;
  if (host.record.trigger_stamp == 0) return;
  const auto age_of = [&, rate = ns_per_tick(host.record)](HostStamp stamp) {
    const double age = static_cast<double>(Wide{host.record.trigger_stamp} - stamp.count) * rate;
    return static_cast<std::int64_t>(std::clamp(age, 0.0, static_cast<double>(kMaxStamp)));
  };
  for (FinishedMachine& machine : machines) {
    SpooledMachine& spool = machine.spool;
    const TimeShift shift = machine.map.time_shift(std::max<std::size_t>(machine.map.epoch_count(), 1) - 1);
    std::int64_t oldest = 0;
    std::int64_t whole = INT64_MAX;
    for (std::uint32_t cpu = 0; cpu < spool.record.cpu_count; ++cpu) {
      if (spool.ranges[cpu].first > spool.ranges[cpu].last) continue;
      const std::int64_t age = age_of(shift.to_host(CpuId{cpu}, spool.ranges[cpu].first));
      oldest = std::max(oldest, age);
      if (spool.starts_lost[cpu]) whole = std::min(whole, age);
    }
    spool.record.annex.reach_ns = std::min(oldest, whole);
  }
  const std::uint32_t cpu = host.record.stall_cpu;
  if (host.record.stall_age_ns > 0 && cpu < host.record.cpu_count && host.starts_lost[cpu] &&
      age_of({host.ranges[cpu].first.count}) < host.record.stall_age_ns &&
      host.record.annex.incomplete.empty()) {
    host.record.annex.incomplete = "the start of the stall was overwritten before the trigger fired; raise -b";
  }
}

}  // namespace tsync
