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
constexpr std::uint32_t kPingsAlone = 24;  // where the quickest of them is all that there is
constexpr std::uint32_t kWallReadings = kKeptOfBurst + 1;

}  // namespace

GuestSync::GuestSync(const Host& host, Controller& controller, const Vm& vm, Keep keep)
    : host_(host),
      controller_(controller),
      keep_(std::move(keep)),
      vmm_pid_(vm.pid),
      threads_(vm.vcpu_threads) {
  const wire::Hello& agent = controller.agent();
  vcpus_.resize(agent.cpu_count);
  // A VMM may skip numbers where the guest does not.
  std::vector<std::int32_t> present = threads_;
  std::erase(present, 0);
  if (present.size() == agent.online_cpus.size()) threads_.clear();
  threads_.resize(agent.cpu_count);
  for (std::size_t i = 0; present.size() == agent.online_cpus.size() && i < present.size(); ++i)
    threads_[agent.online_cpus[i]] = present[i];
  if (cpus_to_probe().empty())
    fail("none of --probe-cpus is online in it; its last CPU is {}", agent.online_cpus.back());

  if (!host.kvm.sees_steps()) {
    note({0, 0, {{}, {kMaxStamp}}});
    notes_.emplace_back("this host does not show when KVM sets a guest's clock, so probes are not pooled");
  }
}

CpuList GuestSync::cpus_to_probe() const {
  CpuList cpus = controller_.agent().online_cpus;
  const CpuList& allowed = host_.config.probe_cpus;
  std::erase_if(cpus, [&](std::uint32_t cpu) { return !allowed.empty() && !contains(allowed, cpu); });
  return cpus;
}

// An isolated CPU is probed at the start, at the end and after a step, unless --probe-cpus names it.
bool GuestSync::is_spared(std::uint32_t cpu) const {
  const CpuList& isolated = controller_.agent().isolated_cpus;
  return host_.config.probe_cpus.empty() && std::binary_search(isolated.begin(), isolated.end(), cpu);
}

bool GuestSync::offers_wall_clock() const { return contains(controller_.agent().abilities, wire::kPtpKvm); }

std::string GuestSync::why_no_exits() const {
  if (!host_.kvm.sees_probes())
    return "the host's kernel has no kvm_cpuid event with an index, which takes x86 and Linux 5.7";
  if (!contains(controller_.agent().abilities, wire::kExitProbes)) return "the agent cannot make them";
  return {};
}

void GuestSync::begin_round_if_due(std::int64_t now) {
  const std::int64_t interval = host_.config.sync_interval_ns;
  if (interval == 0 || controller_.ended() || controller_.probing()) return;
  if (round_due_ || now - last_round_ >= interval || online_ != controller_.agent().online_cpus)
    begin_round(Round::kPeriodic, now);
}

// The first and last rounds make exits under any --sync: they name the threads, and judge the result.
// Between them, only the source with the narrowest brackets is asked.
RoundPlan GuestSync::plan(Round round) const {
  RoundPlan plan{cpus_to_probe()};
  if (round == Round::kFirst) {
    plan.pings = uses(SyncMode::kPtp) || uses(SyncMode::kPtpKvm) ? kPings : 1;
    plan.exits = why_no_exits().empty() ? kFirstBurst : 0;
    plan.wall_readings = uses(SyncMode::kPtpKvm) && offers_wall_clock() ? kWallReadings : 0;
    return plan;
  }
  if (round == Round::kPeriodic && !round_due_)
    std::erase_if(plan.cpus, [this](auto cpu) { return is_spared(cpu); });
  const bool exits_serve = exit_width_ && uses(SyncMode::kExit);
  const bool wall_serves = wall_width_ && !(exits_serve && *exit_width_ < *wall_width_);
  const auto unproven = [this](std::uint32_t cpu) { return !vcpus_[cpu].thread_proven; };
  if (round == Round::kPeriodic && kvm_exact_)
    std::erase_if(plan.cpus, [&](auto cpu) { return !exit_width_ || !unproven(cpu); });
  if (exit_width_ && (round == Round::kLast || (exits_serve && !wall_serves) ||
                      std::any_of(plan.cpus.begin(), plan.cpus.end(), unproven)))
    plan.exits = kBurst;
  if (wall_serves) {
    plan.pings = 2;
    plan.wall_readings = kWallReadings;
  } else if (uses(SyncMode::kPtp) && !exits_serve && !kvm_exact_) {
    plan.pings = kPingsAlone;
  }
  return plan;
}

void GuestSync::begin_round(Round round, std::int64_t now) {
  round_due_ = round_due_ || online_ != controller_.agent().online_cpus;
  const RoundPlan wanted = plan(round);
  round_due_ = false;
  last_round_ = now;
  online_ = controller_.agent().online_cpus;
  read_kvm();
  if (wanted.exits > 0) host_.kvm.watch_edges(true);
  controller_.probe(wanted, now);
}

void GuestSync::probe_leaves(const wire::Probe& probe) {
  if (probe.exits > 0) host_.kvm.matcher().expect(probe.number, probe.exits);
  if (!offers_wall_clock() || !uses(SyncMode::kPtpKvm)) return;
  WallWindow& window = vcpus_[probe.cpu].window;
  window.earlier = std::exchange(window.before, host_.kvm.sample_wall_clock());
}

void GuestSync::take_burst(std::vector<Bracket> brackets, SyncMode source, VcpuEvidence& found) {
  found.held_out.push_back(brackets.back());  // chosen by its place, not by its merit
  brackets.pop_back();
  std::sort(brackets.begin(), brackets.end(), [](auto& a, auto& b) { return a.width() < b.width(); });
  auto& width = source == SyncMode::kExit ? exit_width_ : wall_width_;
  width = std::min(width.value_or(brackets[0].width()), brackets[0].width());
  auto& best = vcpus_[found.cpu].narrowest;
  if (!best || brackets[0].width() < best->width()) best = brackets[0];
  if (uses(source)) std::copy_n(brackets.begin(), kKeptOfBurst, std::back_inserter(found.evidence.brackets));
}

void GuestSync::probed(const wire::ProbeReply& reply, const Bracket& round_trip) {
  Vcpu& vcpu = vcpus_[reply.cpu];
  std::vector<Bracket> by_wall;
  if (!reply.wall_readings.empty()) vcpu.window.after = host_.kvm.sample_wall_clock();
  for (const WallReading& reading : reply.wall_readings) {
    const auto tick = host_.choice.counts_ns() ? std::optional(host_.choice.scale) : std::nullopt;
    if (const auto bracket = vcpu.window.bracket_of(reading, tick)) by_wall.push_back(*bracket);
  }
  auto match = host_.kvm.matcher().match(reply.number, reply.exit_stamps);
  if (!reply.ran) return;
  VcpuEvidence found{.cpu = reply.cpu};
  if (uses(SyncMode::kPtp)) found.evidence.brackets.push_back(round_trip);
  if (!vcpu.narrowest || round_trip.width() < vcpu.narrowest->width()) vcpu.narrowest = round_trip;
  if (by_wall.size() > kKeptOfBurst) take_burst(std::move(by_wall), SyncMode::kPtpKvm, found);
  const bool matched = match && match->brackets.size() > kKeptOfBurst;
  if (matched) take_burst(std::move(match->brackets), SyncMode::kExit, found);
  // With no evidence of its own it borrows another's map, which is then the tighter.
  const auto& online = controller_.agent().online_cpus;
  if (is_spared(reply.cpu) && !is_spared(online[0]) &&
      contains(controller_.agent().system_wide_clocks, host_.choice.kernel_name()))
    found = {reply.cpu};
  keep_(found);
  if (!matched) return;
  vcpu.thread_proven = true;
  if (threads_[reply.cpu] == match->thread) return;
  assign(reply.cpu, match->thread);
  // Until now, steps of its clock may have been put down to another CPU.
  if (settled_) note({match->thread, vmm_pid_, {{}, round_trip.earliest}});
}

void GuestSync::assign(std::uint32_t cpu, std::int32_t thread) {
  std::replace(threads_.begin(), threads_.end(), thread, 0);
  threads_[cpu] = thread;
  if (kvm_exact_) kvm_clocks_ = host_.kvm.clock_readers(vmm_pid_, threads_);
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
    const auto& probe = vcpus_[cpu].narrowest;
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
  settled_ = true;
  for (std::size_t cpu = 0; cpu < threads_.size(); ++cpu) {
    if (vcpus_[cpu].thread_proven) vmm_pid_ = host_.kvm.process_of(threads_[cpu]);
  }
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
  const char* no_wall_clock = offers_wall_clock()
                                  ? "its readings are not of this host's wall clock"
                                  : "in the guest, run: modprobe ptp_kvm; systemctl try-restart tsync-guest";
  if (host_.config.sync == SyncMode::kPtpKvm && !wall_width_)
    fail("--sync ptp-kvm cannot work; {}", no_wall_clock);
  if (exit_width_ || wall_width_ || kvm_exact_ || !uses(SyncMode::kExit)) return;
  std::string problem = why_no_exits();
  if (problem.empty())
    problem = "the host saw none of them, as happens with SEV-SNP guests or a VM that is not KVM's";
  if (host_.config.sync == SyncMode::kExit) fail("exit probes do not work: {}; use --sync auto", problem);
  notes_.push_back(fmt::format("vsock probes are used, as neither exit probes work ({}) nor ptp_kvm ({})",
                               problem, no_wall_clock));
}

bool GuestSync::knows_all_threads() const {
  const auto& online = controller_.agent().online_cpus;
  return std::all_of(online.begin(), online.end(), [this](std::uint32_t cpu) { return threads_[cpu] != 0; });
}

void GuestSync::add_vcpu(std::uint32_t number, std::int32_t thread) {
  if (number >= threads_.size() || vcpus_[number].thread_proven) return;
  assign(number, thread);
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
