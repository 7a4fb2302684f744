#pragma once

#include <deque>
#include <memory>

#include "common/ftrace/capture.h"
#include "host/session/guest_sync.h"
#include "host/session/stall_watch.h"

namespace tsync {

struct RecordedGuest {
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

// Members go in reverse, so the clock outlives what reads it.
struct HostTracing {
  std::unique_ptr<TraceClock> clock;
  std::unique_ptr<KvmWatch> watch;
  std::unique_ptr<StallWatch> stalls;
  std::unique_ptr<Capture> capture;
};

// The host and the guests of one session, and the chores that keep their journals true.
struct Machines {
  MachineRecord host_record;
  std::unique_ptr<JournalWriter> host_journal;
  HostTracing tracing;
  std::deque<RecordedGuest> guests;

  bool all_reached(Controller::State state) const;
  bool any_probing() const;
  // The host's first; none before they are configured.
  std::vector<JournalWriter*> journals() const;
  // Throws if one could not be written.
  void require_sound_journals() const;

  void write_record(RecordedGuest& guest) const;
  void write_records(bool closed);

  // Passes the clock steps that the host has seen on to the guests' evidence.
  void collect_steps();
  // Starts a round of probes for each guest that is due one.
  void keep_in_sync(std::int64_t interval_ns);
  // VMMs start worker threads as they need them.
  void note_new_helpers();
};

}  // namespace tsync
