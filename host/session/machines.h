#pragma once

#include <list>
#include <memory>

#include "host/session/guest_channel.h"
#include "host/session/guest_sync.h"
#include "host/session/kernel.h"

namespace tsync {

// One connection to a guest. A guest that is lost and reached again has a new one, and a new file.
struct RecordedGuest {
  std::size_t slot = 0;  // among the configuration's guests
  GuestAddress address;
  std::unique_ptr<JournalWriter> journal;
  std::unique_ptr<GuestChannel> channel;
  std::unique_ptr<GuestSync> sync;
  MachineRecord record;
  std::uint64_t earlier_bytes = 0;  // that this guest sent over other connections
  std::size_t earlier_connections = 0;

  bool had_last_round = false;
  bool loss_told = false;
  bool silence_told = false;

  Controller& controller() const { return channel->controller(); }
  const std::vector<std::int32_t>& vcpu_threads() const {
    return sync ? sync->threads() : address.vm.vcpu_threads;
  }
};

// All that is known of the host before it traces.
MachineRecord host_record_for(const SessionConfig& config, const ClockChoice& choice);

// The host and the guests of one session, and the chores that keep their journals true.
struct Machines {
  explicit Machines(Kernel& own) : kernel(own) {}

  Kernel& kernel;
  Workers disk{1};
  MachineRecord host_record;
  AnchorLog host_anchors;
  std::map<std::uint64_t, std::uint64_t> first_throttles;  // each cgroup's count when it was first seen
  std::unique_ptr<JournalWriter> host_journal;
  std::unique_ptr<HostTracer> tracer;
  std::optional<StallDetector> stalls;
  std::list<RecordedGuest> guests;
  std::list<RecordedGuest> joining;  // lost ones that are being reached again, and have no file yet

  bool all_reached(Controller::State state) const;
  bool any_probing() const;
  // The host's first; none before they are configured.
  std::vector<JournalWriter*> journals() const;
  // Throws if one could not be written.
  void require_sound_journals() const;

  void write_record(RecordedGuest& guest) const;
  void write_records(bool closed);
  void note_host_clocks();
  // Passes the clock steps that the host has seen on to the guests' evidence.
  void collect_steps();
  // Starts a round of probes for each guest that is due one.
  void keep_in_sync();
  // Lists the VM, in place of any entry that it had, as one that is recorded from the host's side alone.
  void take_host_side(const GuestAddress& address, const std::string& reason);
  // VMMs start worker threads as they need them, and vCPUs can be plugged in.
  void note_new_threads();
  HostTracer::Threads recorded_threads() const;
  void follow_threads();
  // What /proc says: of every process, which is slow and safe from any thread, and of the vCPUs at this
  // instant.
  void note_processes() const;
  void sample_vcpus() const;
  // Limits come and go, so this is for every second.
  void note_quotas();
};

}  // namespace tsync
