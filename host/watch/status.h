#pragma once

#include <array>

#include "host/watch/verdict.h"

// What a watcher knows, for a screen or for metrics.
namespace tsync {

template <class T>
using ByCause = std::array<T, why::kCauseKeys.size()>;

struct VmStatus {
  struct Told {
    std::int64_t when = 0;  // steady; as long as its episode goes on, the present
    Verdict::Finding finding;
    std::string folder;  // of its incident, if it has one
  };

  Vm vm;
  bool runs = true;
  VmSecond second;  // the latest
  VcpuTimes total;
  std::optional<std::uint64_t> exits;
  bool in_episode = false;
  std::optional<Told> told;
  ByCause<std::int64_t> lost{};  // in episodes
  ByCause<std::uint64_t> incidents{};
};

struct WatchHealth {
  static constexpr std::array kStallBounds = {0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0};

  bool has_ring = false;
  std::string looks_closely_at;
  double spent_share = 0;
  std::int64_t poll_interval = 0;
  std::int64_t polled_wall_ns = 0;
  std::uint64_t ring_drops = 0;
  std::uint64_t overwritten = 0;
  std::uint64_t disk_bytes = 0;
  std::uint64_t evicted = 0;

  // What came of the trips.
  std::uint64_t explained = 0;
  std::uint64_t unconfirmed = 0;
  std::uint64_t unseen = 0;
  std::uint64_t withheld = 0;
  std::uint64_t failed = 0;

  std::array<std::uint64_t, kStallBounds.size() + 1> stalls{};
  double stall_seconds = 0;
};

}  // namespace tsync
