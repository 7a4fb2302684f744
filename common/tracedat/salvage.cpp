#include "common/tracedat/salvage.h"

#include "common/base/cpus.h"
#include "common/tracedat/options.h"

namespace tsync {
namespace {

template <class T>
T number_at(const File& file, std::uint64_t offset, const PageLayout& layout) {
  const std::string bytes = file.read_at(offset, sizeof(T));
  return bytes.size() == sizeof(T) ? load<T>(bytes.data(), layout.big_endian) : 0;
}

std::uint64_t end_of_chunks(const File& file, std::uint64_t at, std::uint64_t end, const PageLayout& layout) {
  auto count = number_at<std::uint32_t>(file, at, layout);
  for (at += 4; count > 0 && at < end; --count)
    at += 8 + std::uint64_t{number_at<std::uint32_t>(file, at, layout)};
  return at;
}

// The next CPU starts where time goes back.
std::uint64_t end_of_pages(const File& file, std::uint64_t at, std::uint64_t end, const PageLayout& layout) {
  for (std::uint64_t previous = 0; at < end; at += layout.size) {
    const auto stamp = number_at<std::uint64_t>(file, at, layout);
    if (stamp < previous) break;
    previous = stamp;
  }
  return at;
}

}  // namespace

std::vector<CpuExtent> find_unlisted_cpus(const File& file, std::uint64_t first_section,
                                          const TraceBuffer& buffer) {
  const PageLayout& layout = buffer.layout;
  std::uint64_t end = file.size();
  std::uint64_t at = first_section;
  for (bool found = false; !found;) {
    if (at + tracedat::kSectionHeaderSize > end) return {};
    found = number_at<std::uint16_t>(file, at, layout) == tracedat::kBuffer;
    const auto size = std::min(number_at<std::uint64_t>(file, at + 8, layout), end);
    at += tracedat::kSectionHeaderSize;
    if (!found) at += size;
    if (found && size > 0) end = std::min(end, at + size);
  }
  std::vector<CpuExtent> cpus;
  while (cpus.size() < kMaxCpus) {
    const std::uint64_t start = (at + layout.size - 1) / layout.size * layout.size;
    if (start >= end) break;
    at = (buffer.compression == Compression::kNone ? end_of_pages : end_of_chunks)(file, start, end, layout);
    cpus.push_back({static_cast<std::uint32_t>(cpus.size()), start, at - start});
  }
  return cpus;
}

}  // namespace tsync
