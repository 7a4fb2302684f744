#pragma once

#include <vector>

#include "common/clock/evidence.h"
#include "common/clock/time_shift.h"

namespace tsync {

// Guest time in which each stamp has one host time. A step back ends it.
struct Epoch {
  std::vector<SyncSample> samples;  // to be interpolated; trace-cmd reads them without overflow
  HostStamp host_from;
};

struct ClockFit {
  std::vector<Epoch> epochs;     // none without evidence
  std::vector<Source> sources;   // those used
  std::vector<Source> rejected;  // those left out because a more direct source contradicts them
  bool unseen_step = false;      // the evidence proves a step that nobody saw, and the bound is wider for it
};

struct GuestRange {
  GuestStamp first = GuestStamp::max();
  GuestStamp last = GuestStamp::min();

  void add(GuestStamp stamp) { *this = {std::min(first, stamp), std::max(last, stamp)}; }
};

// Gives every instant of one vCPU a host time and a bound: the middle and the half-width of all the
// clock maps that agree with the evidence and the model. `cover` extends the result past the evidence.
// docs/sync.md has the argument.
ClockFit estimate(const Evidence& evidence, const ClockModel& model, GuestRange cover = {});

}  // namespace tsync
