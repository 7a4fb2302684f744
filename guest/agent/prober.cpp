#include "guest/agent/prober.h"

#include <sched.h>

#include "common/base/cpus.h"
#include "common/base/log.h"

namespace tsync {

void Prober::begin(const wire::Probe& probe) {
  auto& thread = threads_[probe.cpu];
  if (!thread) thread = std::make_unique<Workers>(1);
  thread->run([this, probe] { answer_(run(probe)); });
}

wire::ProbeReply Prober::run(const wire::Probe& probe) const {
  wire::ProbeReply reply{.cpu = probe.cpu, .number = probe.number};
  const auto in_place = [&] { return sched_getcpu() == static_cast<int>(probe.cpu); };
  thread_local bool pinned = false;
  if (!pinned || !in_place()) pinned = run_on({probe.cpu});  // a CPU that went offline has unpinned us
  if (!pinned) return reply;
  try {
    reply.stamp = clock_.now();
    if (probe.exits > 0) reply.exit_stamps = clock_.read_between_exits(probe.number, probe.exits);
    reply.ran = pinned = in_place();
  } catch (const Error& error) {
    log::warn(error.what());
  }
  return reply;
}

}  // namespace tsync
