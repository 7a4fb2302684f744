#pragma once

#include "host/session/clock_choice.h"
#include "host/session/guest_channel.h"
#include "host/session/kvm_watch.h"

namespace tsync {

// Gathers one guest's sync evidence into its journal: decides what each round asks, and sorts what
// comes back into evidence and probes held out to judge it.
class GuestSync : public GuestChannel::Listener {
 public:
  enum class Round { kFirst, kPeriodic, kLast };

  struct Host {
    const SessionConfig& config;
    const ClockChoice& choice;
    const TraceClock& clock;
    KvmWatch& watch;
  };

  GuestSync(const Host& host, GuestChannel& channel, const Vm& vm, JournalWriter& journal);

  void begin_round(Round round);
  // After the first round: settles which sources work. Throws if the one asked for does not.
  void settle();
  // True if the clock may have stepped, so that a round is due at once.
  bool note(const KvmWatch::Step& step, std::int32_t stepping_process);

  const std::vector<std::int32_t>& threads() const { return threads_; }
  bool knows_all_threads() const;
  std::int32_t vmm_pid() const { return vmm_pid_; }
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  void expect_exits(const wire::Probe& probe) override {
    host_.watch.matcher().expect(probe.number, probe.exits);
  }
  void probed(const wire::ProbeReply& reply, const Bracket& round_trip) override;

  bool uses(SyncMode source) const {
    return host_.config.sync == SyncMode::kAuto || host_.config.sync == source;
  }
  std::string why_no_exits() const;
  std::string settle_kvm();
  void read_kvm();

  Host host_;
  GuestChannel& channel_;
  JournalWriter& journal_;
  std::int32_t vmm_pid_;
  std::vector<std::int32_t> threads_;
  CpuList probe_cpus_;
  std::vector<std::string> kvm_folders_;
  std::vector<std::optional<Bracket>> narrowest_;  // by CPU, to check KVM's word against
  bool exits_work_ = false;
  bool kvm_exact_ = false;
  std::vector<std::string> notes_;
};

}  // namespace tsync
