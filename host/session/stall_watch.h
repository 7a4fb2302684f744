#pragma once

#include "common/ftrace/ring_reader.h"
#include "host/session/stall_detector.h"

namespace tsync {

// Feeds a StallDetector with the vCPU threads' scheduling, from an instance of its own.
class StallWatch {
 public:
  StallWatch();

  void follow(const std::vector<std::int32_t>& threads);
  // Returns the steady time up to which the detector now has everything.
  std::int64_t feed(StallDetector& detector);

 private:
  struct Seen {
    HostTime time;
    CpuId cpu;
    Pid thread;  // that is woken, or gets the CPU
    std::optional<Pid> previous;
    std::int64_t state = 0;
  };

  void take(const RawRecord& record, std::uint32_t cpu);

  Instance instance_;
  RingReader ring_;
  std::optional<std::uint16_t> switch_id_;
  std::uint32_t previous_at_;
  std::uint32_t state_at_;
  std::uint32_t next_at_;
  std::uint32_t woken_at_;
  std::vector<Seen> seen_;
};

}  // namespace tsync
