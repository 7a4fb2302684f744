#include "host/session/kvm_watch.h"

#include <fcntl.h>

#include <algorithm>
#include <map>

#include "common/base/text.h"
#include "common/ftrace/x86.h"
#include "host/session/config.h"

namespace tsync {

namespace {

// arm64 has no event for it. The first function became the second in Linux 6.18, and the last came with 6.4.
std::vector<Kprobe> counter_setters() {
  if (x86::kPresent) return {};
  return {{"set_timer", {"kvm_arm_timer_set_reg", "arch_timer_set_user"}},
          {"set_offset", {"kvm_vm_ioctl_set_counter_offset"}}};
}

}  // namespace

KvmWatch::KvmWatch(const ClockChoice& choice, const TraceClock& clock)
    : clock_(clock),
      instance_(choice.kernel_name()),
      ring_(instance_),
      step_probes_(counter_setters()),
      step_instance_(choice.kernel_name()),
      step_ring_(step_instance_) {
  for (const Instance* each : {&instance_, &step_instance_}) {
    for (const char* option : {"options/stacktrace", "options/userstacktrace"}) each->write(option, "0");
    each->write("options/overwrite", "1");
  }
  // A pause ends with an update of kvm-clock, which the TSC does not feel.
  for (const std::string event : {"kvm_write_tsc_offset", "kvm_pvclock_update"}) {
    if (!step_instance_.id_of("kvm/" + event) || (event == "kvm_pvclock_update" && choice.counts_tsc()))
      continue;
    step_instance_.write("events/kvm/" + event + "/enable", "1");
    sees_steps_ = true;
  }
  for (const std::string& probe : step_probes_.events()) {
    step_instance_.write("events/" + probe + "/enable", "1");
    sees_steps_ = sees_steps_ || probe.ends_with("set_timer");
  }
  set_up_probes();
  instance_.set_tracing(true);
  step_instance_.set_tracing(true);
  steps_taken_at_ = {clock_.now()};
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
  if (!on) matcher().forget_edges();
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
    matcher_.on_edge(thread, {record.stamp}, id == entry_id_);
  } else if (cpuid_ && id == cpuid_->id && record.payload.size() >= cpuid_->number_offset + 4) {
    matcher_.on_cpuid(thread, {record.stamp},
                      load<std::uint32_t>(record.payload.data() + cpuid_->number_offset, big_endian));
  }
}

ExitMatcher& KvmWatch::matcher() {
  bool lost = false;
  for (std::uint32_t cpu = 0; cpu < ring_.cpu_count(); ++cpu)
    lost = ring_.drain(cpu, [this](const RawRecord& record) { take(record); }) || lost;
  if (lost) matcher_.forget_edges();
  return matcher_;
}

std::vector<KvmWitness::Step> KvmWatch::take_steps() {
  if (edges_on_) matcher();  // before that ring fills
  const HostStamp previous = std::exchange(steps_taken_at_, now());
  std::vector<Step> steps;
  std::map<std::int32_t, std::int32_t> processes;
  const auto note = [&](const RawRecord& record) {
    const auto thread = load<std::int32_t>(record.payload.data() + 4, step_instance_.layout().big_endian);
    const auto [process, fresh] = processes.try_emplace(thread);
    if (fresh) process->second = process_of(thread);
    // On arm64 all the vCPUs of a VM share one offset.
    steps.push_back({x86::kPresent ? thread : 0, process->second, {{record.stamp}, {record.stamp}}});
  };
  for (std::uint32_t cpu = 0; cpu < step_ring_.cpu_count(); ++cpu) {
    if (step_ring_.drain(cpu, note)) steps.push_back({0, 0, {previous, now()}});
  }
  return steps;
}

std::vector<KvmWitness::ClockReader> KvmWatch::clock_readers(std::int32_t vmm,
                                                             const std::vector<std::int32_t>& threads) const {
  std::vector<std::string> folders = VmDirectory().kvm_folders(vmm, threads);
  folders.resize(threads.size());
  std::vector<ClockReader> readers;
  readers.reserve(folders.size());
  for (const std::string& folder : folders) readers.emplace_back([folder] { return read_kvm_clock(folder); });
  return readers;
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
  terms.reserve(starts.size());
  for (std::size_t first = 0; const std::size_t end : starts)
    terms.push_back(
        fmt::format("(common_pid>={}&&common_pid<={})", threads[std::exchange(first, end)], threads[end - 1]));
  return join(terms, "||");
}

}  // namespace tsync
