#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

namespace tsync {

// Tells when one of some threads has been runnable but not running for too long. Events come in order of time.
class StallDetector {
 public:
  enum class Change : std::uint8_t { kWoken, kRuns, kPreempted, kSleeps };
  struct Stall {
    std::int32_t thread;
    std::int64_t length;  // so far
  };

  StallDetector(const std::vector<std::int32_t>& threads, std::int64_t limit);

  void note(std::int32_t thread, Change change, std::int64_t time);
  // After lost events.
  void forget();
  // The longest stall that has passed the limit since the last call. Each is told once.
  std::optional<Stall> take(std::int64_t now);

 private:
  enum class State : std::uint8_t { kUnknown, kRunning, kAsleep, kWaiting, kPerhapsWaiting, kTold };
  struct Thread {
    State state = State::kUnknown;
    std::int64_t since = 0;
  };

  bool consider(std::int32_t thread, std::int64_t length);

  std::map<std::int32_t, Thread> threads_;
  std::int64_t limit_;
  std::optional<Stall> longest_;
};

}  // namespace tsync
