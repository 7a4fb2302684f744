#pragma once

#include <cstdint>
#include <vector>

#include "host/vm/discovery.h"

namespace tsync {

// What the whole host did in about a second.
struct HostSecond {
  std::int64_t interval = 0;
  std::size_t cpus = 1;
  std::int64_t busy = 0;  // of all CPUs
  std::uint64_t switches = 0;
  std::uint64_t interrupts = 0;
  std::vector<std::int64_t> in_interrupts;  // by CPU
  bool swapped_in = false;
};

class HostCounters {
 public:
  HostCounters(const VmDirectory& host, std::int64_t now);

  HostSecond close_second(std::int64_t now);

 private:
  HostSecond read_totals(std::int64_t now);

  std::string proc_;
  std::uint64_t pages_swapped_in_ = 0;
  HostSecond totals_;
};

// Of the ticks that /proc counts in.
std::int64_t ticks_to_ns(std::int64_t ticks);

// The number after that word, as in cpu.stat or vmstat.
std::optional<std::uint64_t> counter_named(std::string_view name, std::string_view lines);

}  // namespace tsync
