#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "common/clock/evidence.h"

namespace tsync {

// Pairs the readings that an agent took between CPUID exits with the host's events for those exits.
// Events may arrive in any order, as CPU after CPU is read.
class ExitMatcher {
 public:
  struct Match {
    std::int32_t thread = 0;
    std::vector<Bracket> brackets;
  };

  // Any guest process can run CPUID, so only numbers that are expected count.
  void expect(std::uint32_t first_number, std::uint32_t readings);
  void on_cpuid(std::int32_t thread, HostStamp time, std::uint32_t number);
  void on_edge(std::int32_t thread, HostStamp time, bool is_entry);
  // Entries and exits halve a bracket, but only if none of them is missing.
  void forget_edges() { edges_.clear(); }

  // Ends the expectation. None if the exits were not all seen, in order, on one thread.
  std::optional<Match> match(std::uint32_t first_number, std::span<const std::int64_t> readings);

 private:
  struct Sighting {
    std::int32_t thread = 0;
    HostStamp time;
    int count = 0;
  };
  struct Edge {
    HostStamp time;
    bool is_entry;
  };

  std::map<std::uint32_t, std::vector<Sighting>> expected_;  // by first number
  std::map<std::int32_t, std::vector<Edge>> edges_;
};

// A first number that leaves room for a whole burst below 2^32.
inline std::uint32_t probe_number_from(std::uint64_t random) {
  return static_cast<std::uint32_t>(random) & ~0x7fU;
}

}  // namespace tsync
