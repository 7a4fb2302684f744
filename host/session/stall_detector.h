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
    std::int64_t since;
    std::uint32_t cpu;  // whose events show its start
  };

  explicit StallDetector(std::int64_t limit) : limit_(limit) {}

  // Those that it followed already keep their state.
  void follow(const std::vector<std::int32_t>& threads);

  void note(std::int32_t thread, Change change, std::int64_t time, std::uint32_t cpu);
  // After lost events.
  void forget();
  // The stalls that have passed the limit since the last call, the longest first. Each is told once.
  std::vector<Stall> take(std::int64_t now);
  bool goes_on(const Stall& stall) const;
  // Whether a wait that began by then may yet turn out to be a stall.
  bool undecided_about(std::int64_t time) const;

 private:
  enum class State : std::uint8_t { kUnknown, kRunning, kAsleep, kWaiting, kPerhapsWaiting, kTold };
  struct Thread {
    State state = State::kUnknown;
    std::int64_t since = 0;
    std::uint32_t cpu = 0;
  };

  bool consider(std::int32_t id, const Thread& thread, std::int64_t now);

  std::map<std::int32_t, Thread> threads_;
  std::int64_t limit_;
  std::int64_t known_until_ = 0;
  std::vector<Stall> found_;
};

}  // namespace tsync
