#include <fcntl.h>

#include <iostream>

#include "common/tracedat/page_reader.h"
#include "common/tracedat/writer.h"

// tsync-tile IN.dat OUT.dat COPIES PERIOD: repeats a trace in time, each copy PERIOD ticks after the
// last, to make a long one for benchmarks. A pair with a constant offset stays in sync.
namespace tsync {
namespace {

void add_to(char* at, std::uint64_t amount) {
  const std::uint64_t sum = load<std::uint64_t>(at) + amount;
  std::memcpy(at, &sum, sizeof sum);
}

// Moves the page's own stamp, and those of its records that set the time instead of adding to it.
void delay(char* page, const PageLayout& layout, std::uint64_t ticks) {
  add_to(page, ticks);
  char* at = page + layout.header_size();
  for (const char* end = at + PageCursor(page, layout).bytes_left(); at < end;) {
    const std::uint32_t type = load<std::uint32_t>(at) & 31;
    if (type == 31) add_to(at, ticks << 5);
    at += type >= 30 ? 8 : type == 0 || type == 29 ? 4 + load<std::uint32_t>(at + 4) : 4 + 4 * type;
  }
}

void tile(const TraceFile& input, const File& output, std::uint64_t copies, std::uint64_t period) {
  if (input.header().layout.big_endian) fail("only little-endian traces can be tiled");
  TraceHeader header = input.header();
  header.symbols = input.read_symbols();
  header.cpu_stats.clear();  // they count one copy
  std::vector<BufferSource> buffers;
  for (const TraceBuffer& buffer : input.buffers()) {
    buffers.push_back({buffer.name, buffer.clock, buffer.layout.size});
    for (const CpuExtent& extent : buffer.cpus) {
      std::string pages;
      for (PageReader reader(input, buffer, extent); reader.append_to(pages);) {
      }
      const auto copy = [=, layout = buffer.layout, made = std::uint64_t{0}]() mutable {
        for (std::size_t at = 0; made > 0 && at < pages.size(); at += layout.size)
          delay(pages.data() + at, layout, period);
        return made++ < copies ? pages : std::string();
      };
      buffers.back().cpus.push_back({extent.cpu, packed(copy, buffer.layout)});
    }
  }
  write_trace(output, header, buffers);
}

}  // namespace
}  // namespace tsync

int main(int argc, char** argv) {
  using tsync::File;
  try {
    if (argc != 5) tsync::fail("usage: tsync-tile IN.dat OUT.dat COPIES PERIOD");
    tsync::tile(tsync::TraceFile(File::open(argv[1], O_RDONLY)),
                File::open(argv[2], O_WRONLY | O_CREAT | O_TRUNC), std::stoull(argv[3]), std::stoull(argv[4]));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
