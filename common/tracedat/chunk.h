#pragma once

#include <bitset>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "common/tracedat/page.h"

// Pages of one CPU that are compressed together, in a journal as in a file. A footer tells which kinds of event
// they hold, so that a reader can pass them by. It is a skippable zstd frame, which other readers ignore.

namespace tsync {

// Of event ids. Several ids share a bit, so it can say "perhaps" and "no".
struct EventKinds {
  void add(std::uint16_t id) { bits[id % bits.size()] = true; }
  bool meets(const EventKinds& other) const { return (bits & other.bits).any(); }

  std::bitset<256> bits;
};

struct ChunkSummary {
  static ChunkSummary of(std::string_view pages, const PageLayout& layout);

  PageTally tally;
  bool starts_lost = false;
  std::int64_t least_stamp = INT64_MAX;
  std::int64_t greatest_stamp = INT64_MIN;
  EventKinds kinds;
};

struct Chunk {
  static constexpr std::size_t kUsualBytes = 64 << 10;  // unpacked; a reader holds two such for each CPU
  static constexpr std::size_t kFooterBytes = 44;

  static Chunk pack(std::string_view pages, const EventKinds& kinds);
  // Smaller where a reader would hold very many.
  static std::size_t bytes_for(std::size_t cpus_of_all_machines) {
    return cpus_of_all_machines > 128 ? kUsualBytes / 4 : kUsualBytes;
  }
  // From the last kFooterBytes of a chunk. None if those are no footer, or a damaged one.
  static std::optional<EventKinds> kinds_in(std::string_view footer);

  std::string unpack() const;

  std::string packed;
  std::uint32_t plain_size = 0;
};

}  // namespace tsync
