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

bool RingReader::read(std::uint32_t cpu, std::string& pages, std::size_t max_bytes,
                      bool stop_when_caught_up) const {
  for (std::size_t taken = 0; taken < max_bytes; taken += layout_.size) {
    const std::size_t at = pages.size();
    pages.resize(at + layout_.size);
    // A CPU that has never been online has no buffer, and gives an error as an empty one does.
    if (TEMP_FAILURE_RETRY(::read(descriptor(cpu), pages.data() + at, layout_.size)) <= 0) {
      pages.resize(at);
      return false;
    }
    // Reading causes events of its own, and chasing those would yield a page for each. The first
    // page does not count: it may be the rest of one that was read in part.
    if (stop_when_caught_up && taken > 0 &&
        PageCursor(pages.data() + at, layout_).bytes_left() < layout_.size / 2) {
      return false;
    }
  }
  return true;
}

}  // namespace tsync
