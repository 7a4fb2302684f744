#include "host/session/guest_sync.h"

#include <algorithm>

#include "common/base/text.h"

namespace tsync {
namespace {

// The first burst is longer, since it runs from cold caches.
constexpr std::uint32_t kFirstBurst = 32;
constexpr std::uint32_t kBurst = 12;
constexpr std::size_t kKeptOfBurst = 3;
constexpr std::uint32_t kPings = 8;

}  // namespace

GuestSync::GuestSync(const Host& host, Controller& controller, const Vm& vm, Keep keep)
    : host_(host),
      controller_(controller),
      keep_(std::move(keep)),
      vmm_pid_(vm.pid),
      threads_(vm.vcpu_threads) {
  const wire::Hello& agent = controller.agent();
  threads_.resize(agent.cpu_count);
  narrowest_.resize(agent.cpu_count);
  for (const auto cpu : agent.online_cpus) {
    if (host.config.probe_cpus.empty() || contains(host.config.probe_cpus, cpu)) probe_cpus_.push_back(cpu);
  }
  if (probe_cpus_.empty())
    fail("none of --probe-cpus is online in it; its last CPU is {}", agent.online_cpus.back());

  if (!host.kvm.sees_steps()) {
    note({0, 0, {{}, {kMaxStamp}}});
    notes_.emplace_back("this host does not show when KVM sets a guest's clock, so probes are not pooled");
  }
}

std::string GuestSync::why_no_exits() const {
  if (!host_.kvm.sees_probes())
    return "the host's kernel has no kvm_cpuid event with an index, which takes x86 and Linux 5.7";
  if (!contains(controller_.agent().abilities, wire::kExitProbes)) return "the agent cannot make them";
  return {};
}

void GuestSync::begin_round_if_due(std::int64_t now) {
  const std::int64_t interval = host_.config.sync_interval_ns;
  if (interval == 0 || controller_.ended() || controller_.probing()) return;
  if (round_due_ || now - last_round_ >= interval) begin_round(Round::kPeriodic, now);
}

void GuestSync::begin_round(Round round, std::int64_t now) {
  round_due_ = false;
  last_round_ = now;
  read_kvm();
  if (round == Round::kPeriodic && kvm_exact_) return;
  // The first and last rounds make exits under any --sync: they name the threads, and judge the result.
  const bool exits = round == Round::kFirst ? why_no_exits().empty()
                                            : exits_work_ && (round == Round::kLast || uses(SyncMode::kExit));
  const bool rely_on_pings =
      host_.config.sync == SyncMode::kPtp || (uses(SyncMode::kPtp) && !exits_work_ && !kvm_exact_);
  if (exits) host_.kvm.watch_edges(true);
  controller_.probe({probe_cpus_, rely_on_pings ? kPings : 1,
                     !exits                   ? 0
                     : round == Round::kFirst ? kFirstBurst
                                              : kBurst},
                    now);
}

void GuestSync::probed(const wire::ProbeReply& reply, const Bracket& round_trip) {
  auto match = host_.kvm.matcher().match(reply.number, reply.exit_stamps);
  if (!reply.ran) return;
  VcpuEvidence found{.cpu = reply.cpu};
  if (uses(SyncMode::kPtp)) found.evidence.brackets.push_back(round_trip);
  Bracket narrowest = round_trip;
  if (match && match->brackets.size() > kKeptOfBurst) {
    exits_work_ = true;
    threads_[reply.cpu] = match->thread;
    auto& brackets = match->brackets;
    found.held_out.push_back(brackets.back());  // chosen by its place, not by its merit
    brackets.pop_back();
    std::sort(brackets.begin(), brackets.end(), [](auto& a, auto& b) { return a.width() < b.width(); });
    narrowest = brackets[0];
    if (uses(SyncMode::kExit))
      std::copy_n(brackets.begin(), kKeptOfBurst, std::back_inserter(found.evidence.brackets));
  }
  auto& best = narrowest_[reply.cpu];
  if (!best || narrowest.width() < best->width()) best = narrowest;
  keep_(found);
}

void GuestSync::read_kvm() {
  for (std::uint32_t cpu = 0; cpu < kvm_clocks_.size(); ++cpu) {
    const auto before = kvm_clocks_[cpu]();
    const HostStamp between = now();
    if (before && before == kvm_clocks_[cpu]()) keep_(VcpuEvidence{cpu, {{before->at(between)}}});
  }
}

// Returns why KVM's offset cannot be used, if it cannot.
std::string GuestSync::settle_kvm() {
  auto readers = host_.kvm.clock_readers(vmm_pid_, threads_);
  for (const auto cpu : controller_.agent().online_cpus) {
    const auto kvm = readers[cpu]();
    if (!kvm) return "KVM's debugfs does not show its vCPUs; run: mount -t debugfs nodev /sys/kernel/debug";
    const auto& probe = narrowest_[cpu];
    if (probe &&
        (probe->guest < kvm->at(probe->earliest).guest || probe->guest > kvm->at(probe->latest).guest)) {
      notes_.push_back(fmt::format("KVM's offset for vCPU {} contradicts the probes, and was left out", cpu));
      return "KVM's offset contradicts the probes, as it does if the VM runs guests of its own; use --sync "
             "exit";
    }
  }
  kvm_clocks_ = std::move(readers);
  kvm_exact_ = true;
  read_kvm();
  return {};
}

void GuestSync::settle() {
  const auto thread = std::find_if(threads_.begin(), threads_.end(), [](std::int32_t t) { return t != 0; });
  if (thread != threads_.end() && exits_work_) vmm_pid_ = host_.kvm.process_of(*thread);
  if (!knows_all_threads()) {
    notes_.push_back(
        vmm_pid_ == 0
            ? "its vCPU threads are not known, so the host records none of its KVM events"
            : fmt::format(
                  "not all its vCPU threads are known, so the host records the KVM events of process {}",
                  vmm_pid_));
  }
  if (uses(SyncMode::kKvm) && host_.choice.counts_tsc()) {
    const std::string problem = settle_kvm();
    if (host_.config.sync == SyncMode::kKvm && !problem.empty()) fail("--sync kvm cannot work: {}", problem);
  }
  if (exits_work_ || kvm_exact_ || !uses(SyncMode::kExit)) return;
  std::string problem = why_no_exits();
  if (problem.empty())
    problem = "the host saw none of them, as happens with SEV-SNP guests or a VM that is not KVM's";
  if (host_.config.sync == SyncMode::kExit) fail("exit probes do not work: {}; use --sync auto", problem);
  notes_.push_back(fmt::format("exit probes do not work ({}), so vsock probes are used", problem));
}

bool GuestSync::knows_all_threads() const {
  const auto& online = controller_.agent().online_cpus;
  return std::all_of(online.begin(), online.end(), [this](std::uint32_t cpu) { return threads_[cpu] != 0; });
}

void GuestSync::add_vcpu(std::uint32_t cpu, std::int32_t thread) {
  if (cpu >= threads_.size()) return;
  threads_[cpu] = thread;
  const CpuList& allowed = host_.config.probe_cpus;
  if (!contains(probe_cpus_, cpu) && (allowed.empty() || contains(allowed, cpu))) probe_cpus_.push_back(cpu);
  if (kvm_exact_) kvm_clocks_ = host_.kvm.clock_readers(vmm_pid_, threads_);
  note({thread, vmm_pid_, {{}, now()}});  // its clock was set before its thread was known
}

void GuestSync::note(const KvmWitness::Step& step) {
  const bool own_vcpu = step.thread != 0 && contains(threads_, step.thread);
  if (!own_vcpu && step.process != 0 && vmm_pid_ != 0 && step.process != vmm_pid_) return;
  for (std::uint32_t cpu = 0; cpu < threads_.size(); ++cpu) {
    if (!own_vcpu || threads_[cpu] == step.thread) keep_(VcpuEvidence{cpu, {{}, {step.window}}});
  }
  round_due_ = true;
}

}  // namespace tsync
