#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "common/base/file.h"
#include "common/tracedat/chunk.h"
#include "common/tracedat/header.h"

namespace tsync {

// Each call gives more of one CPU's trace, until it gives none.
using PageSource = std::function<std::string()>;  // whole pages
using ChunkSource = std::function<std::optional<Chunk>()>;

ChunkSource packed(PageSource pages, const PageLayout& layout, std::size_t chunk_bytes = Chunk::kUsualBytes);

struct CpuSource {
  std::uint32_t cpu = 0;
  ChunkSource next_chunk;
};

struct BufferSource {
  std::string name;  // empty for the top buffer
  std::string clock;
  std::uint32_t page_size = 0;
  std::vector<CpuSource> cpus;
};

// Writes trace.dat version 7 with zstd. The options precede the pages, so that a copy that is cut
// short can still be read.
void write_trace(const File& file, const TraceHeader& header, const std::vector<BufferSource>& buffers);

}  // namespace tsync
