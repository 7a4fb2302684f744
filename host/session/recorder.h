#pragma once

#include <deque>

#include "common/base/workers.h"
#include "common/ftrace/capture.h"
#include "host/session/guest_sync.h"
#include "host/session/session.h"

namespace tsync {

// Leads the host and the guests through one recording. It lives on the loop's thread, and gives
// what is slow to workers, so that no machine holds up another.
class Recorder {
 public:
  Recorder(EventLoop& loop, SessionConfig config, std::function<void(const SessionStatus&)> publish);

  void start_tracing();
  void stop(const std::string& reason);
  void abandon_guests();

 private:
  enum class Phase {
    kConnecting,
    kConfiguring,
    kSyncing,
    kReady,
    kStarting,
    kTracing,
    kStopping,
    kAborting,
    kFinishing
  };

  struct Guest {
    GuestAddress address;
    std::unique_ptr<GuestChannel> channel;
    std::unique_ptr<JournalWriter> journal;
    std::unique_ptr<GuestSync> sync;
    MachineRecord record;
    std::int64_t last_round = 0;
    bool round_due = false;
    bool had_last_round = false;

    Controller& controller() const { return channel->controller(); }
  };

  // The host's own tracing. Members go in reverse, so the clock outlives what reads it.
  struct Tracing {
    std::unique_ptr<TraceClock> clock;
    std::unique_ptr<KvmWatch> watch;
    std::unique_ptr<Capture> capture;
  };

  // Runs a step, then all that it makes possible. An exception aborts or stops the recording.
  void run(const std::function<void()>& step);
  void in_background(std::function<void()> job);
  void advance();
  void tick();
  void publish(SessionStatus::State state);

  void connect();
  void configure();
  void begin_first_round();
  void settle();
  void begin_tracing();
  void keep_in_sync();
  void collect_steps();
  void watch_limits();
  void wind_down();
  void finish();
  void abort(SessionStatus::State state, const std::string& message);

  void note_lost_guests();
  void write_record(Guest& guest);
  bool all_reached(Controller::State state) const;
  bool any_probing() const;

  EventLoop& loop_;
  SessionConfig config_;
  std::function<void(const SessionStatus&)> publish_;
  SessionStatus status_;
  SessionStatus::State outcome_ = SessionStatus::State::kEnded;
  Phase phase_ = Phase::kConnecting;
  std::optional<Folder> folder_;
  ClockChoice choice_;
  MachineRecord host_record_;
  std::unique_ptr<JournalWriter> host_journal_;
  Tracing tracing_;
  std::deque<Guest> guests_;
  bool host_stopped_ = false;
  int background_jobs_ = 0;
  EventLoop::Registration ticker_;
  EventLoop::Registration duration_;
  Workers workers_{2};
};

}  // namespace tsync
