#pragma once

#include <optional>
#include <vector>

#include "common/clock/evidence.h"
#include "common/ftrace/ring_reader.h"
#include "common/ftrace/trace_clock.h"
#include "host/sync/exit_matcher.h"

namespace tsync {

// The host's view of exit probes and of KVM setting guest clocks. It has an instance of its own, so
// the user's events, filters and overflows cannot cost any evidence.
class KvmWatch {
 public:
  struct Step {
    std::int32_t thread;  // 0: any guest's clock may have stepped, as events were lost
    StepWindow window;
  };

  KvmWatch(const std::string& clock_name, const TraceClock& clock);

  bool sees_probes() const { return cpuid_.has_value(); }
  bool sees_steps() const { return !step_ids_.empty(); }
  ExitMatcher& matcher() { return matcher_; }

  // Entries and exits are recorded only while probes are under way.
  void watch_edges(bool on);
  void limit_edges(const std::string& thread_filter) const;

  // Reads what is new. Probes go to the matcher, and steps wait for take_steps().
  void drain();
  std::vector<Step> take_steps() { return std::exchange(steps_, {}); }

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
  std::optional<Cpuid> cpuid_;
  std::optional<std::uint16_t> entry_id_;
  std::optional<std::uint16_t> exit_id_;
  std::vector<File> edge_switches_;
  bool edges_on_ = false;
  std::vector<std::uint16_t> step_ids_;
  ExitMatcher matcher_;
  std::vector<Step> steps_;
  std::int64_t drained_at_ = 0;
};

// A kernel filter that passes the events of all these threads. Where they are too scattered for one to
// list, it passes those that lie closest between them too.
std::string thread_filter(std::vector<std::int32_t> threads);

}  // namespace tsync
