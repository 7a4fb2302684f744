#include "host/model/counters.h"

namespace tsync {
namespace {

HostTime time_of_sample(const MachineFile& host, const ThreadSample& sample) {
  return host.timebase().time_of(HostStamp{sample.stamp});
}

const ThreadSample* sample_near(const MachineFile& host, Pid thread, HostTime time, HostDuration leeway) {
  const ThreadSample* best = nullptr;
  for (const ThreadSample& sample : host.annex().samples) {
    const HostTime taken = time_of_sample(host, sample);
    const HostDuration distance = std::max(taken - time, time - taken);
    if (sample.thread != raw(thread) || distance > leeway) continue;
    leeway = distance;
    best = &sample;
  }
  return best;
}

}  // namespace

std::optional<Counted> counted_between(const MachineFile& host, Pid thread, TimeSpan span) {
  const ThreadSample* first = sample_near(host, thread, span.first, span.length() / 10);
  const ThreadSample* last = sample_near(host, thread, span.last, span.length() / 10);
  if (first == nullptr || last == nullptr || !host.timebase().unit().is_nanosecond()) return std::nullopt;
  return Counted{{time_of_sample(host, *first), time_of_sample(host, *last)},
                 HostDuration{last->run_ns} - HostDuration{first->run_ns},
                 HostDuration{last->wait_ns} - HostDuration{first->wait_ns}};
}

const ThreadSample* sample_at_start(const MachineFile& host, Pid thread, TimeSpan span) {
  return sample_near(host, thread, span.first, span.length() / 4);
}

}  // namespace tsync
