#pragma once

#include <optional>

#include "common/base/workers.h"
#include "host/session/flight_recorder.h"

namespace tsync {

// Leads the host and the guests through one recording. It lives on the loop's thread, and gives
// what is slow to workers, so that no machine holds up another.
class Recorder : private Machines {
 public:
  Recorder(EventLoop& loop, SessionConfig config, std::function<void(const SessionStatus&)> publish);

  void start_tracing();
  void save(const std::string& cause);
  void stop();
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

  // Runs a step, then all that it makes possible. An exception aborts or stops the recording.
  void run(const std::function<void()>& step);
  void handle(const std::exception& error);
  void in_background(std::function<void()> job);
  void advance();
  void tick();
  void publish(SessionStatus::State state);
  void note_lost_guests();
  void watch_limits();
  void begin_stopping(const std::string& reason);
  void wind_down();
  void finish();
  void abort(SessionStatus::State state, const std::string& message);
  void release();

  // The steps up to tracing, in recorder_setup.cpp.
  void connect();
  void configure();
  void set_up_host();
  void begin_first_round();
  void settle();
  void begin_tracing();

  EventLoop& loop_;
  SessionConfig config_;
  std::function<void(const SessionStatus&)> publish_;
  SessionStatus status_;
  SessionStatus::State outcome_ = SessionStatus::State::kEnded;
  Phase phase_ = Phase::kConnecting;
  std::optional<Folder> folder_;
  ClockChoice choice_;
  std::optional<FlightRecorder> flight_;
  bool host_stopped_ = false;
  std::int64_t helpers_due_ = 0;
  int background_jobs_ = 0;
  EventLoop::Registration ticker_;
  EventLoop::Registration duration_;
  Workers workers_{2};
};

}  // namespace tsync
