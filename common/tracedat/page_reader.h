#pragma once

#include <functional>
#include <string>

#include "common/tracedat/trace_file.h"

namespace tsync {

// Reads one CPU's pages in order, a chunk at a time.
class PageReader {
 public:
  PageReader(const TraceFile& file, const TraceBuffer& buffer, const CpuExtent& extent);

  // Appends whole pages. False at the end, or where the file stops making sense: see damage().
  bool append_to(std::string& pages);
  const std::string& damage() const { return damage_; }

  // Before any reading: skips chunks as long as the next one still starts `too_early`.
  void skip_while(const std::function<bool(std::int64_t stamp)>& too_early);

 private:
  struct Position {
    std::uint64_t offset;
    std::uint64_t left;  // chunks if compressed, else bytes
  };

  bool read_plain(std::string& pages);
  bool read_chunk(std::string& pages);
  bool step_over_chunk(Position& at) const;

  const File& file_;
  const TraceBuffer& buffer_;
  Position at_;
  std::string damage_;
};

}  // namespace tsync
