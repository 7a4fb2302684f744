#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "common/base/cpus.h"
#include "host/model/scheduler.h"

namespace tsync {

// Tells when one of some threads has been runnable but not running for too long. It hears only their own
// switches and wake-ups, in order, and its timeline is the steady clock's nanoseconds.
class StallDetector : private Scheduler::Listener {
 public:
  struct Stall {
    Pid thread;
    HostDuration length;  // so far
    HostTime since;
    CpuId cpu;  // whose events show its start
  };

  explicit StallDetector(HostDuration limit) : limit_(limit) {}

  // Those that it followed already keep their state.
  void follow(const std::vector<std::int32_t>& threads);
  void on_switch(HostTime time, CpuId cpu, Pid previous, std::int64_t state, Pid next);
  void on_wakeup(HostTime time, CpuId cpu, Pid thread);
  // After lost events.
  void forget();
  // The stalls that have passed the limit since the last call, the longest first. Each is told once.
  std::vector<Stall> take(HostTime now);
  bool goes_on(const Stall& stall) const;
  // Whether a wait that began by then may yet turn out to be a stall.
  bool undecided_about(HostTime time) const;

 private:
  struct Waiting {
    HostTime since;
    CpuId cpu;
    bool sure;  // else it was woken from no known state, and may have been running
    bool told = false;
  };

  void moved(Scheduler::Thread& thread, const Scheduler::Stay& left, Scheduler::Trust trust) override;
  void consider(Pid thread, Waiting& wait, HostTime now);

  HostDuration limit_;
  Scheduler scheduler_{kMaxCpus, *this, false, true};
  std::map<Pid, Waiting> waiting_;
  HostTime known_until_;
  std::vector<Stall> found_;
};

}  // namespace tsync
