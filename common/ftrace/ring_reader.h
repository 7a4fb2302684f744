#pragma once

#include <memory>
#include <span>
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

  std::size_t page_size() const { return layout_.size; }

  // Puts pages in `room` until that is full, or it has caught up with the kernel. Returns their size.
  std::size_t read(std::uint32_t cpu, std::span<char> room) const;

  // Empties one CPU's buffer into `visit(RawRecord)`. True if the kernel dropped events.
  template <class Visit>
  bool drain(std::uint32_t cpu, Visit visit) const {
    constexpr std::size_t kMaxBytes = 4 << 20;
    const auto page = std::make_unique_for_overwrite<char[]>(layout_.size);
    bool lost = false;
    for (std::size_t taken = 0; taken < kMaxBytes && read(cpu, {page.get(), layout_.size}) > 0;
         taken += layout_.size) {
      PageCursor cursor(page.get(), layout_);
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
