#pragma once

#include <optional>
#include <vector>

#include "common/clock/evidence.h"
#include "common/ftrace/kprobes.h"
#include "common/ftrace/ring_reader.h"
#include "common/ftrace/trace_clock.h"
#include "host/session/kernel.h"
#include "host/sync/exit_matcher.h"

namespace tsync {

// The host's view of exit probes and of KVM setting guest clocks. Each has an instance of its own, so the
// user's events and filters cost no evidence, and no storm of exits can push a step out of its ring.
class KvmWatch : public KvmWitness {
 public:
  KvmWatch(const ClockChoice& choice, const TraceClock& clock);

  HostStamp now() const override { return {clock_.now()}; }
  WallSample sample_wall_clock() const override { return clock_.sample_wall_clock(); }
  bool sees_probes() const override { return cpuid_.has_value(); }
  bool sees_steps() const override { return sees_steps_; }
  void watch_edges(bool on) override;
  ExitMatcher& matcher() override;
  std::vector<Step> take_steps() override;
  std::int32_t process_of(std::int32_t thread) const override { return VmDirectory().process_of(thread); }
  std::vector<ClockReader> clock_readers(std::int32_t vmm,
                                         const std::vector<std::int32_t>& threads) const override;
  void limit_edges(const std::string& thread_filter) const;

 private:
  struct Cpuid {
    std::uint16_t id;
    std::size_t number_offset;
  };

  void set_up_probes();
  void take(const RawRecord& record);

  const TraceClock& clock_;
  Instance instance_;
  RingReader ring_;
  Kprobes step_probes_;
  Instance step_instance_;
  RingReader step_ring_;
  std::optional<Cpuid> cpuid_;
  std::optional<std::uint16_t> entry_id_;
  std::optional<std::uint16_t> exit_id_;
  std::vector<File> edge_switches_;
  bool edges_on_ = false;
  bool sees_steps_ = false;
  ExitMatcher matcher_;
  HostStamp steps_taken_at_;
};

// A kernel filter that passes the events of all these threads. Where they are too scattered for one to
// list, it passes those that lie closest between them too.
std::string thread_filter(std::vector<std::int32_t> threads);

}  // namespace tsync
