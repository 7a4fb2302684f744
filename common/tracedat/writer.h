#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/base/file.h"
#include "common/tracedat/header.h"

namespace tsync {

struct CpuSource {
  std::uint32_t cpu = 0;
  std::function<std::string()> next_pages;  // whole pages; empty at the end
};

struct BufferSource {
  std::string name;  // empty for the top buffer
  std::string clock;
  std::uint32_t page_size = 0;
  std::vector<CpuSource> cpus;
  std::size_t chunk_bytes = 64 << 10;  // compressed together; a reader holds two such for each CPU
};

// Writes trace.dat version 7 with zstd. The options precede the pages, so that a copy that is cut
// short can still be read.
void write_trace(const File& file, const TraceHeader& header, const std::vector<BufferSource>& buffers);

}  // namespace tsync
