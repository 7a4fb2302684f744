#pragma once

#include <map>
#include <optional>

#include "common/base/workers.h"
#include "host/session/flight_recorder.h"
#include "host/vm/follower.h"

namespace tsync {

// Leads the host and the guests through one recording. It lives on the loop's thread, and gives
// what is slow to workers, so that no machine holds up another.
class Recorder : private Machines {
 public:
  Recorder(EventLoop& loop, Kernel& own, SessionConfig config,
           std::function<void(const SessionStatus&)> publish);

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
  // `done` runs on the loop afterwards, whether or not the job threw.
  void in_background(Workers& workers, std::function<void()> job, std::function<void()> done = {});
  void advance();
  void tick();
  void publish(SessionStatus::State state);
  void note_lost_guests();
  void note_silence(RecordedGuest& guest);
  void watch_limits();
  void begin_stopping(const std::string& reason);
  void wind_down();
  void finish();
  void abort(SessionStatus::State state, const std::string& message);
  void release();

  // The steps up to tracing, in recorder_setup.cpp.
  void connect();
  // Runs a step for each guest. One that need not have an agent is given up if it fails.
  void for_each_guest(const std::function<void(RecordedGuest&)>& step);
  bool may_lack_agent(const RecordedGuest& guest) const { return config_.guests[guest.slot].pid != 0; }
  void give_up_agent(RecordedGuest& guest, const std::string& reason);
  void give_up_slow_agents();
  void take_new_vms();
  RecordedGuest dial(std::size_t slot, GuestAddress address);
  void configure();
  void configure(RecordedGuest& guest);

  void open_journal(JournalWriter& journal, std::size_t number);
  void set_up_host();
  void begin_first_round();
  void begin_sync(RecordedGuest& guest);
  void settle();
  void list_threads(const RecordedGuest& guest);

  void begin_tracing();

  // Reaching lost guests again, in recorder_rejoin.cpp.
  struct Absence {
    std::int64_t next_try = 0;
    std::string problem;  // as last logged
  };
  void plan_rejoin(const RecordedGuest& lost);
  void redial();
  void advance_joining();
  void join(std::list<RecordedGuest>::iterator guest);

  EventLoop& loop_;
  SessionConfig config_;
  std::function<void(const SessionStatus&)> publish_;
  SessionStatus status_;
  SessionStatus::State outcome_ = SessionStatus::State::kEnded;
  Phase phase_ = Phase::kConnecting;
  std::optional<Folder> folder_;
  ClockChoice choice_;
  std::optional<wire::HostKey> key_;
  std::map<std::size_t, Absence> absent_;  // by slot
  std::optional<FlightRecorder> flight_;
  std::optional<VmFollower> newcomers_;  // with --all
  bool seeks_newcomers_ = false;
  std::int64_t began_ = steady_ns();
  std::size_t chunk_bytes_ = 0;
  std::size_t saves_asked_ = 0;
  bool host_stopped_ = false;
  std::int64_t helpers_due_ = 0;
  int background_jobs_ = 0;
  EventLoop::Registration ticker_;
  EventLoop::Registration duration_;
  Workers workers_{2};
  Workers finisher_{1};
};

}  // namespace tsync
