#include "host/model/runs.h"

#include <map>

#include "host/model/meanings.h"
#include "host/model/pid_map.h"
#include "host/timeline/timeline.h"

namespace tsync {

Run Presence::pass(const Event& event, Place next, bool seen) {
  const HostInstant now{{saturate(event.ts.count)}, {saturate(event.stamp)}};
  place_ = next;
  cpu_ = event.cpu();
  return {std::exchange(since_, now), now, seen};
}

std::optional<Run> Presence::enter(const Event& event, const Gaps& gaps, bool hidden) {
  const bool stayed_out = place_ == Place::kOutside && !hidden && !gaps.anywhere_since(since_.time);
  const Run before =
      pass(event, Place::kInGuest,
           fast_path_ == FastPath::kSkipsExit && place_ == Place::kInGuest && unbroken(event, gaps));
  return stayed_out ? std::nullopt : std::optional(before);
}

Run Presence::leave(const Event& event, const Gaps& gaps) {
  const bool entered =
      place_ == Place::kInGuest || (place_ == Place::kOutside && fast_path_ == FastPath::kSkipsEntry);
  return pass(event, Place::kOutside, entered && unbroken(event, gaps));
}

void find_runs(const MachineFile& host, const ThreadSet& threads,
               const std::function<void(std::size_t, const Run&)>& visit, TimeSpan range) {
  struct Followed {
    std::vector<std::size_t> indexes;
    Presence presence;
  };
  PidMap<Followed> followed;
  for (std::size_t i = 0; i < threads.size(); ++i) {
    followed[threads[i]].indexes.push_back(i);
    followed[threads[i]].presence = Presence(fast_path_of(host));
  }

  if (!host.filters("kvm", "kvm_entry") && !host.filters("kvm", "kvm_exit")) {
    const bool masked = host.masks_cpus();
    Timeline timeline(streams_of(host), {.range = range});
    Meanings meanings;
    Gaps gaps(host.header().cpu_count);
    for (const Stream* stream : timeline.streams_at_gaps()) gaps.begin(stream->cpu);
    timeline.for_each([&](const Event& event) {
      const Role role = meanings.of(event).role;
      if (role == Role::kMissed) gaps.end(event.cpu(), event.ts);
      Followed* thread =
          role == Role::kKvmEntry || role == Role::kKvmExit ? followed.find(event.pid()) : nullptr;
      if (thread != nullptr && event.pid() != Pid::kIdle && event.ts >= thread->presence.since()) {
        const auto run = role == Role::kKvmExit ? thread->presence.leave(event, gaps)
                                                : thread->presence.enter(event, gaps, masked);
        for (std::size_t i = 0; run && i < thread->indexes.size(); ++i) visit(thread->indexes[i], *run);
      }
      if (event.gap_follows) gaps.begin(event.cpu());
    });
  }
  for (std::size_t i = 0; i < threads.size(); ++i) visit(i, followed[threads[i]].presence.finish());
}

}  // namespace tsync
