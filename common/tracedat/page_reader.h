#pragma once

#include <functional>
#include <optional>
#include <string>

#include "common/tracedat/chunk.h"
#include "common/tracedat/trace_file.h"

namespace tsync {

// Reads one CPU's pages in order, a chunk at a time.
class PageReader {
 public:
  PageReader(const TraceFile& file, const TraceBuffer& buffer, const CpuExtent& extent);

  // Appends whole pages; false at the end. What is damaged or cut off becomes one empty page that says
  // "events were lost", so that every reader and every copy sees a gap there. damage() has the cause.
  bool append_to(std::string& pages);
  const std::string& damage() const { return damage_; }

  // From now on, it passes by each chunk whose footer says that it holds none of these.
  void want_only(const EventKinds& kinds) { wanted_ = kinds; }

  // Before any reading: skips chunks as long as the next one still starts `too_early`.
  void skip_while(const std::function<bool(std::int64_t stamp)>& too_early);

 private:
  bool compressed() const { return buffer_.compression != Compression::kNone; }
  void read_plain(std::string& pages);
  void read_chunk(std::string& pages);
  void find_next_chunk();
  bool step_over_chunk();
  void pass_unwanted_chunks();
  void write_gap(char* page) const;

  const File& file_;
  const TraceBuffer& buffer_;
  std::uint64_t at_;
  std::uint64_t end_;
  std::int64_t chunks_left_ = 0;  // by the file's count
  std::uint64_t latest_stamp_ = 0;
  std::uint64_t search_allowance_ = 0;  // bytes that may yet be unpacked in vain
  std::optional<EventKinds> wanted_;
  std::string damage_;
};

}  // namespace tsync
