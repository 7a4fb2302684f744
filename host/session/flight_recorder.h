#pragma once

#include <deque>
#include <functional>
#include <optional>

#include "common/base/folder.h"
#include "host/session/machines.h"
#include "host/session/session.h"

namespace tsync {

// Watches the triggers. When one fires, the kernels' buffers flow into a save at once, and go on doing so
// until the stall is over; tracing is never off. It lives on the loop's thread.
class FlightRecorder {
 public:
  struct Jobs {
    // Each runs a job off the loop's thread, and then `done` and advance() on it. The first is for what
    // takes a moment; the second, which takes jobs in order, for making files.
    using Run = std::function<void(std::function<void()> job, std::function<void()> done)>;
    Run quick;
    Run slow;
  };

  FlightRecorder(const SessionConfig& config, Machines& machines, const Folder& folder, Jobs jobs);

  // One that comes during a save joins it. A save that has grown old leaves it to the next.
  void trigger(const std::string& cause);
  void poll_stalls();
  // `ending`: finish what is begun soon, and heed no more triggers.
  void advance(bool ending);

  bool collecting() const { return step_ != Step::kWatching || next_.has_value(); }
  bool busy() const { return collecting() || unwritten_ > 0; }
  bool full() const { return config_.flight.saves != 0 && begun_ >= config_.flight.saves; }
  const std::vector<SessionStatus::Save>& saves() const { return saves_; }
  std::uint64_t saved_bytes() const { return saved_bytes_; }

 private:
  enum class Step { kWatching, kFollowing, kHoldingGuests, kProbing, kHoldingHost, kSettling };
  struct Trigger {
    std::string cause;
    std::optional<StallDetector::Stall> stall;
  };

  std::int64_t now() const { return machines_.kernel.steady_ns(); }
  void take(Trigger trigger);
  std::string describe(const StallDetector::Stall& stall) const;
  void begin(const Trigger& trigger);
  void release();
  void step();
  bool awaits(const RecordedGuest& guest) const;
  void hold_host();
  void write();

  const SessionConfig& config_;
  Machines& machines_;
  const Folder& folder_;
  Jobs jobs_;
  std::vector<std::string> taken_names_;
  std::size_t number_ = 0;
  std::size_t begun_ = 0;
  std::size_t unwritten_ = 0;
  std::optional<std::int64_t> ending_since_;

  // Of the save under way.
  Step step_ = Step::kWatching;
  std::shared_ptr<std::optional<Folder>> save_folder_;  // made on the disk's thread
  std::int64_t began_ = 0;
  std::int64_t due_ = 0;
  bool again_ = false;  // a trigger came while the buffers were being held
  std::vector<StallDetector::Stall> followed_;

  std::int64_t cut_ = 0;  // where the latest save's host trace ends
  std::optional<Trigger> next_;
  std::vector<StallDetector::Stall> outlasting_;  // stalls that the latest save could not wait for
  std::vector<SessionStatus::Save> saves_;
  std::uint64_t saved_bytes_ = 0;
};

}  // namespace tsync
