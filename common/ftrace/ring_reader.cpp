#include "common/ftrace/ring_reader.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/base/cpus.h"

namespace tsync {

RingReader::RingReader(const Instance& instance) : layout_(instance.layout()) {
  for (const auto cpu : possible_cpus()) {
    cpus_.resize(cpu + 1);
    cpus_[cpu] = instance.open(fmt::format("per_cpu/cpu{}/trace_pipe_raw", cpu), O_RDONLY | O_NONBLOCK);
  }
}

std::size_t RingReader::read(std::uint32_t cpu, std::span<char> room, bool stop_when_caught_up) const {
  std::size_t taken = 0;
  while (taken + layout_.size <= room.size()) {
    char* page = room.data() + taken;
    // A CPU that has never been online has no buffer, and gives an error as an empty one does.
    if (TEMP_FAILURE_RETRY(::read(descriptor(cpu), page, layout_.size)) <= 0) break;
    taken += layout_.size;
    // Reading causes events of its own, and chasing those would yield a page for each. The first
    // page does not count: it may be the rest of one that was read in part.
    if (stop_when_caught_up && page != room.data() && PageCursor(page, layout_).bytes_left() < layout_.size / 2)
      break;
  }
  return taken;
}

}  // namespace tsync
