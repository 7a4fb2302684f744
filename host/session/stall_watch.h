#pragma once

#include "common/ftrace/ring_reader.h"
#include "host/session/stall_detector.h"

namespace tsync {

// Feeds a StallDetector with the vCPU threads' scheduling, from an instance of its own.
class StallWatch {
 public:
  explicit StallWatch(std::int64_t limit_ns);

  void follow(const std::vector<std::int32_t>& threads);
  // Times are steady_ns()'s.
  std::vector<StallDetector::Stall> poll();
  const StallDetector& detector() const { return detector_; }

 private:
  struct Seen {
    std::int64_t time;
    std::int32_t thread;
    StallDetector::Change change;
    std::uint32_t cpu;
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
  StallDetector detector_;
};

}  // namespace tsync
