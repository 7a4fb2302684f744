#pragma once

#include <memory>

#include "host/watch/close_look.h"
#include "host/watch/ring.h"
#include "host/watch/store.h"
#include "host/watch/verdict.h"

namespace tsync {

// Trips of one VM with no long calm between them.
struct Episode {
  std::int64_t last_trip = 0;
  Symptoms examined;
  std::int64_t examined_at = 0;
  int retries = 0;
  int rounds_open = 0;
  std::optional<why::Cause> cause;
  bool is_unconfirmed = false;  // so that what the counters see is not booked as lost
  std::int64_t unbooked = 0;    // lost by the counters, and not yet put down to a cause

  std::set<std::string> told;  // causes and culprits that have an incident; only hold_round() touches it
};

// The VMs that tripped at about one time, and the evidence that they share.
struct Round {
  struct Case {
    Complaint complaint;
    std::string trigger;
    std::shared_ptr<Episode> episode;
    double usual_demand = 0;  // in CPUs, until it tripped
    double peak_demand = 0;
    bool may_save = true;
    std::shared_ptr<CloseLook> close_look;  // if that has a save for it
    std::size_t earlier_saves = 0;

    std::int64_t sampled_at = 0;

    // What came of it.
    Verdict verdict;
    bool was_seen = false;  // by events that show all its symptoms
    bool was_seen_closely = false;
    std::optional<Incident> incident;
    bool was_withheld = false;
    bool failed = false;
  };

  std::shared_ptr<Ring> ring;  // null without that tier
  Ring::Context context;
  std::string ring_folder;
  std::size_t overwritten = 0;
  bool had_close_look = false;
  std::vector<Case> cases;
  std::set<std::string> running;
};

// Both are slow. The first makes a recording of the ring; the second judges each case, and keeps its incident.
void write_ring(Round& round, const VmDirectory& host, IncidentStore& store);
void hold_round(Round& round, const TriggerLevels& levels, IncidentStore& store);

}  // namespace tsync
