#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "common/base/histogram.h"
#include "host/timeline/event.h"
#include "host/timeline/recording.h"
#include "host/timeline/timeline.h"

namespace tsync {

// What each machine's trace holds, counted as its events go by.
class Census {
 public:
  struct Counts {
    std::uint64_t events = 0;  // without the missed_events entries
    std::uint64_t lost = 0;    // in the gaps that have a count
    std::uint64_t gaps = 0;
    std::uint64_t uncounted_gaps = 0;
    std::uint64_t unmarked = 0;  // lost too, by the CPUs' statistics, and nothing tells where
    HostTime first = HostTime::max();
    HostTime last = HostTime::min();
    Histogram bounds;  // of the guest events that have one
    std::vector<std::vector<std::pair<const EventFormat*, std::uint64_t>>> formats;  // by its files

    std::map<std::string, std::uint64_t> by_event() const;
    std::string describe_losses() const;
  };

  explicit Census(const Recording& recording) : machines_(recording.machines().size()) {}
  static Census take(const Recording& recording);

  // Counts all of the timeline, and hands its batches on.
  void read(const Recording& recording, Timeline& timeline, const std::function<void(const Batch&)>& take);
  void add(const Event& event);
  // Once the events have gone by.
  void add_unmarked_losses(const Recording& recording);
  const Counts& of(const Machine& machine) const { return machines_[machine.index]; }

 private:
  std::vector<Counts> machines_;
};

}  // namespace tsync
