#pragma once

#include <string>
#include <vector>

#include "common/base/histogram.h"
#include "host/timeline/recording.h"

namespace tsync {

// Whether one guest's events lie where their vCPUs were running.
struct SyncCheck {
  enum class Verdict { kOk, kViolated, kInconclusive };

  const Guest* guest = nullptr;
  ThreadSet threads;  // that it was judged by; of its last file
  Verdict verdict = Verdict::kInconclusive;
  std::string reason;  // of any verdict but kOk
  std::uint64_t inside = 0;
  std::uint64_t outside = 0;
  std::uint64_t unjudged = 0;
  std::uint64_t outside_bound = 0;  // further from any run than the file's own bound allows
  HostDuration worst_miss;          // the map is at least this wrong
  Histogram stated;                 // the file's bound at each event
  Histogram slack;                  // how far each event's second of the map could move unnoticed

  bool fitted() const { return guest->files[0]->has_bounds() && guest->files[0]->annex().fitted; }
  // The file's bound or, where it has none and the events agree with the map, their slack. May be empty.
  const Histogram* bound() const;
};

std::string_view name_of(SyncCheck::Verdict verdict);

// One for each guest. Where its vCPU threads are not known, it tries those that could be.
std::vector<SyncCheck> check_sync(const Recording& recording, TimeSpan range = TimeSpan::all());

}  // namespace tsync
