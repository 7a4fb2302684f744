#include "host/session/kvm_watch.h"

#include <fcntl.h>

#include <algorithm>

#include "common/base/text.h"
#include "host/session/config.h"

namespace tsync {

KvmWatch::KvmWatch(const std::string& clock_name, const TraceClock& clock)
    : clock_(clock), instance_(clock_name), ring_(instance_) {
  instance_.write("buffer_size_kb", "256");
  for (const char* option : {"options/stacktrace", "options/userstacktrace"}) instance_.write(option, "0");
  instance_.write("options/overwrite", "1");
  // A pause ends with an update of kvm-clock, which the TSC does not feel.
  for (const std::string event : {"kvm_write_tsc_offset", "kvm_pvclock_update"}) {
    const auto id = instance_.id_of("kvm/" + event);
    if (!id || (event == "kvm_pvclock_update" && clock_name == "x86-tsc")) continue;
    instance_.write("events/kvm/" + event + "/enable", "1");
    step_ids_.push_back(*id);
  }
  set_up_probes();
  instance_.set_tracing(true);
  drained_at_ = clock_.now();
}

void KvmWatch::set_up_probes() {
  const auto id = instance_.id_of("kvm/kvm_cpuid");
  const std::uint32_t number_offset = instance_.offset_of("kvm/kvm_cpuid", "index");
  if (!id || number_offset == 0) return;
  cpuid_ = Cpuid{*id, number_offset};
  instance_.write("events/kvm/kvm_cpuid/filter", probe_filter());
  instance_.write("events/kvm/kvm_cpuid/enable", "1");

  // An event that a trigger could enable stays registered, and its switch is then just a flag.
  // Otherwise each round would patch kernel code and interrupt every CPU. This trigger never fires.
  entry_id_ = instance_.id_of("kvm/kvm_entry");
  exit_id_ = instance_.id_of("kvm/kvm_exit");
  for (const std::string event : {"kvm_exit", "kvm_entry"}) {
    instance_.open("events/kvm/kvm_cpuid/trigger", O_WRONLY | O_APPEND)
        .write("enable_event:kvm:" + event + " if common_pid < 0");
    edge_switches_.push_back(instance_.open("events/kvm/" + event + "/enable", O_WRONLY));
  }
}

void KvmWatch::watch_edges(bool on) {
  if (std::exchange(edges_on_, on) == on) return;
  for (const File& edge : edge_switches_) edge.write(on ? "1" : "0");
  if (on) return;
  drain();
  matcher_.forget_edges();
}

void KvmWatch::limit_edges(const std::string& thread_filter) const {
  if (edge_switches_.empty()) return;
  for (const std::string event : {"kvm_exit", "kvm_entry"})
    instance_.write("events/kvm/" + event + "/filter", thread_filter);
}

void KvmWatch::take(const RawRecord& record) {
  const bool big_endian = instance_.layout().big_endian;
  const auto id = load<std::uint16_t>(record.payload.data(), big_endian);
  const auto thread = load<std::int32_t>(record.payload.data() + 4, big_endian);
  if (id == entry_id_ || id == exit_id_) {
    matcher_.on_edge(thread, record.stamp, id == entry_id_);
  } else if (cpuid_ && id == cpuid_->id && record.payload.size() >= cpuid_->number_offset + 4) {
    matcher_.on_cpuid(thread, record.stamp,
                      load<std::uint32_t>(record.payload.data() + cpuid_->number_offset, big_endian));
  } else if (contains(step_ids_, id)) {
    steps_.push_back({thread, {record.stamp, record.stamp}});
  }
}

void KvmWatch::drain() {
  const std::int64_t previous = std::exchange(drained_at_, clock_.now());
  bool lost = false;
  for (std::uint32_t cpu = 0; cpu < ring_.cpu_count(); ++cpu) {
    lost = ring_.drain(cpu, [this](const RawRecord& record) { take(record); }) || lost;
  }
  if (!lost) return;
  matcher_.forget_edges();
  steps_.push_back({0, {previous, clock_.now()}});
}

std::string thread_filter(std::vector<std::int32_t> threads) {
  constexpr std::size_t kMostRanges = 80;  // the kernel takes less than a page
  if (threads.empty()) return "common_pid<0";
  std::sort(threads.begin(), threads.end());
  std::vector<std::size_t> starts;  // of ranges
  for (std::size_t i = 1; i < threads.size(); ++i) {
    if (threads[i] > threads[i - 1] + 1) starts.push_back(i);
  }
  const auto gap_before = [&](std::size_t i) { return threads[i] - threads[i - 1]; };
  std::sort(starts.begin(), starts.end(), [&](auto a, auto b) { return gap_before(a) > gap_before(b); });
  starts.resize(std::min(starts.size(), kMostRanges - 1));
  starts.push_back(threads.size());
  std::sort(starts.begin(), starts.end());
  std::vector<std::string> terms;
  for (std::size_t first = 0; const std::size_t end : starts)
    terms.push_back(
        fmt::format("(common_pid>={}&&common_pid<={})", threads[std::exchange(first, end)], threads[end - 1]));
  return join(terms, "||");
}

}  // namespace tsync
