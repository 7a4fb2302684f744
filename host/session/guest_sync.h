#pragma once

#include "host/session/clock_choice.h"
#include "host/session/kernel.h"
#include "host/spool/journal_entries.h"
#include "proto/machine/controller.h"

namespace tsync {

// The probing policy for one guest: decides when a round is due and what it asks, and sorts what comes back
// into evidence and probes held out to judge it. `now` is in steady nanoseconds.
class GuestSync {
 public:
  enum class Round { kFirst, kPeriodic, kLast };

  struct Host {
    const SessionConfig& config;
    const ClockChoice& choice;
    KvmWitness& kvm;
  };
  using Keep = std::function<void(const VcpuEvidence&)>;

  GuestSync(const Host& host, Controller& controller, const Vm& vm, Keep keep);

  void begin_round(Round round, std::int64_t now);
  void begin_round_if_due(std::int64_t now);
  // After the first round: settles which sources work. Throws if the one asked for does not.
  void settle();
  // If it may have been this guest's clock, a round is due at once.
  void note(const KvmWitness::Step& step);
  // A vCPU was plugged in, and its thread's name gives this number, which the guest may not.
  void add_vcpu(std::uint32_t number, std::int32_t thread);

  // For the controller's effects.
  HostStamp now() const { return host_.kvm.now(); }
  void probe_leaves(const wire::Probe& probe);
  void probed(const wire::ProbeReply& reply, const Bracket& round_trip);

  const std::vector<std::int32_t>& threads() const { return threads_; }
  bool knows_all_threads() const;
  std::int32_t vmm_pid() const { return vmm_pid_; }
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  struct Vcpu {
    bool thread_proven = false;        // by an exit probe
    std::optional<Bracket> narrowest;  // to check KVM's word against
    WallWindow window;
  };

  bool uses(SyncMode source) const {
    return host_.config.sync == SyncMode::kAuto || host_.config.sync == source;
  }
  CpuList cpus_to_probe() const;
  bool is_spared(std::uint32_t cpu) const;
  RoundPlan plan(Round round) const;
  void take_burst(std::vector<Bracket> brackets, SyncMode source, VcpuEvidence& found);
  void assign(std::uint32_t cpu, std::int32_t thread);
  bool offers_wall_clock() const;
  std::string why_no_exits() const;
  std::string settle_kvm();
  void read_kvm();

  Host host_;
  Controller& controller_;
  Keep keep_;
  std::int32_t vmm_pid_;
  std::vector<std::int32_t> threads_;
  std::vector<Vcpu> vcpus_;
  CpuList online_;  // at the latest round
  std::vector<KvmWitness::ClockReader> kvm_clocks_;
  std::int64_t last_round_ = 0;
  bool round_due_ = false;
  // The narrowest bracket that each has given; none if it does not work.
  std::optional<HostTickCount> exit_width_;
  std::optional<HostTickCount> wall_width_;
  bool settled_ = false;
  bool kvm_exact_ = false;
  std::vector<std::string> notes_;
};

}  // namespace tsync
