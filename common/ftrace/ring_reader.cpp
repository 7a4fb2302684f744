#include "common/ftrace/ring_reader.h"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "common/base/cpus.h"

namespace tsync {

RingReader::RingReader(const Instance& instance) : layout_(instance.layout()) {
  for (const auto cpu : possible_cpus()) {
    cpus_.resize(cpu + 1);
    cpus_[cpu] = instance.open(fmt::format("per_cpu/cpu{}/trace_pipe_raw", cpu), O_RDONLY | O_NONBLOCK);
  }
}

// The kernel gives a page for each part of a readv. Reading causes events of its own, and chasing those would
// yield a page for each, so more is asked for only while pages come back full. The first may be the rest of
// one.
std::size_t RingReader::read(std::uint32_t cpu, std::span<char> room) const {
  std::array<iovec, 32> parts;
  std::size_t taken = 0;
  for (std::size_t batch = 2; taken + layout_.size <= room.size(); batch = std::min(2 * batch, parts.size())) {
    const std::size_t count = std::min(batch, (room.size() - taken) / layout_.size);
    for (std::size_t i = 0; i < count; ++i) parts[i] = {room.data() + taken + i * layout_.size, layout_.size};
    // A CPU that has never been online has no buffer, and gives an error as an empty one does.
    const ssize_t size = TEMP_FAILURE_RETRY(readv(descriptor(cpu), parts.data(), static_cast<int>(count)));
    if (size <= 0) break;
    taken += static_cast<std::size_t>(size) / layout_.size * layout_.size;
    if (static_cast<std::size_t>(size) < count * layout_.size ||
        PageCursor(room.data() + taken - layout_.size, layout_).bytes_left() < layout_.size / 8)
      break;
  }
  return taken;
}

}  // namespace tsync
