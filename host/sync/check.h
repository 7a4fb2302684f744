#pragma once

#include <string>
#include <vector>

#include "common/base/histogram.h"
#include "host/timeline/recording.h"

namespace tsync {

// Whether one guest's events lie where their vCPUs were running.
struct SyncCheck {
  enum class Verdict { kOk, kViolated, kInconclusive };

  const Machine* guest = nullptr;
  Verdict verdict = Verdict::kInconclusive;
  std::string reason;  // of any verdict but kOk
  std::uint64_t inside = 0;
  std::uint64_t outside = 0;
  std::uint64_t unjudged = 0;
  std::uint64_t outside_bound = 0;  // further from any run than the file's own bound allows
  std::int64_t worst_miss = 0;      // the map is at least this wrong
  Histogram stated;                 // the file's bound at each event
  Histogram slack;                  // how far each event's second of the map could move unnoticed

  bool fitted() const { return guest->has_bounds() && guest->header().annex && guest->header().annex->fitted; }
  // The file's bound or, where it has none and the events agree with the map, their slack. May be empty.
  const Histogram* bound() const;
};

std::string_view name_of(SyncCheck::Verdict verdict);

// Also settles the vCPU threads of guests that the host file lists without them, where it can.
std::vector<SyncCheck> check_sync(const Recording& recording);

}  // namespace tsync
