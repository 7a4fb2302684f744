#pragma once

#include "common/ftrace/ring_reader.h"
#include "host/session/stall_detector.h"

namespace tsync {

// Feeds a StallDetector with the vCPU threads' scheduling, from an instance of its own.
class StallWatch {
 public:
  StallWatch();

  void follow(const std::vector<std::int32_t>& threads, std::int64_t limit_ns);
  std::optional<StallDetector::Stall> poll();

 private:
  struct Seen {
    std::int64_t time;
    std::int32_t thread;
    StallDetector::Change change;
  };

  void take(const RawRecord& record);

  Instance instance_;
  RingReader ring_;
  std::optional<std::uint16_t> switch_id_;
  std::uint32_t previous_at_;
  std::uint32_t state_at_;
  std::uint32_t next_at_;
  std::uint32_t woken_at_;
  std::vector<Seen> seen_;
  std::optional<StallDetector> detector_;
};

}  // namespace tsync
