#pragma once

#include <string>
#include <vector>

#include "common/ftrace/instance.h"

namespace tsync {

// Takes pages out of an instance's ring buffers without waiting. Different CPUs may be read from
// different threads.
class RingReader {
 public:
  explicit RingReader(const Instance& instance);

  std::uint32_t cpu_count() const { return static_cast<std::uint32_t>(cpus_.size()); }
  int descriptor(std::uint32_t cpu) const { return cpus_[cpu].descriptor(); }

  // Appends pages until the buffer is empty or, with `stop_when_caught_up`, nearly so.
  // True if it stopped at `max_bytes` instead.
  bool read(std::uint32_t cpu, std::string& pages, std::size_t max_bytes,
            bool stop_when_caught_up = false) const;

  // Empties one CPU's buffer into `visit(RawRecord)`. True if the kernel dropped events.
  template <class Visit>
  bool drain(std::uint32_t cpu, Visit visit) const {
    constexpr std::size_t kMaxBytes = 4 << 20;
    std::string pages;
    read(cpu, pages, kMaxBytes);
    bool lost = false;
    for (std::size_t at = 0; at < pages.size(); at += layout_.size) {
      PageCursor cursor(pages.data() + at, layout_);
      lost = lost || cursor.lost() != 0;
      for (RawRecord record; cursor.next(record);) visit(record);
    }
    return lost;
  }

 private:
  PageLayout layout_;
  std::vector<File> cpus_;
};

}  // namespace tsync
