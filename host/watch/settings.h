#pragma once

#include <string>

#include "host/live/triggers.h"
#include "proto/wire/messages.h"

namespace tsync {

inline constexpr const char* kIncidentsFolder = "/var/lib/tsync/incidents";

struct StoreLimits {
  std::uint64_t bytes = std::uint64_t{4} << 30;
  std::int64_t age_ns = 14 * 24 * 3600 * kNsPerSecond;
};

struct WatchSettings {
  std::string folder = kIncidentsFolder;
  StoreLimits limits;
  TriggerLevels levels;
  double budget = 0.01;             // of the CPU time
  std::size_t saves_per_hour = 12;  // of each VM
  bool traces = true;
  bool no_agent = false;
  std::uint32_t port = wire::kAgentPort;
  std::uint64_t buffer_kb = 0;

  std::int64_t second_ns = kNsPerSecond;    // how often the dearer counters are read
  std::int64_t calm_ns = 5 * kNsPerSecond;  // that ends an episode
  std::int64_t longest_round_ns = 10 * kNsPerSecond;
  std::int64_t look_again_ns = 600 * kNsPerSecond;  // at an episode that goes on
  bool looks_closely_at_waits = true;               // whose cause the ring shows too
};

}  // namespace tsync
