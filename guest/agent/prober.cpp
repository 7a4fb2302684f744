#include "guest/agent/prober.h"

#include <sched.h>

#include "common/base/cpus.h"
#include "common/base/log.h"

namespace tsync {

void Prober::begin(const wire::Probe& probe) {
  // The way into a guest is longer than the way out, so the earliest reading lies nearest to the middle.
  const auto is_here = [&] { return sched_getcpu() == static_cast<int>(probe.cpu); };
  std::optional<std::int64_t> arrival = is_here() ? std::optional(clock_.now()) : std::nullopt;
  if (!is_here()) arrival.reset();
  threads_.try_emplace(probe.cpu, probe.cpu).first->second.run([this, probe, arrival](bool in_place) {
    wire::ProbeReply reply = in_place ? run(probe) : wire::ProbeReply{probe.cpu, probe.number};
    reply.stamp = arrival.value_or(reply.stamp);
    answer_(std::move(reply));
  });
}

wire::ProbeReply Prober::run(const wire::Probe& probe) const {
  wire::ProbeReply reply{.cpu = probe.cpu, .number = probe.number};

  try {
    reply.stamp = clock_.now();
    if (probe.exits > 0) reply.exit_stamps = clock_.read_between_exits(probe.number, probe.exits);
    if (probe.wall_readings > 0 && host_clock_)
      reply.wall_readings = host_clock_->read_around(clock_, probe.wall_readings);
    reply.ran = sched_getcpu() == static_cast<int>(probe.cpu);
  } catch (const Error& error) {
    log::warn(error.what());
  }
  return reply;
}

}  // namespace tsync
