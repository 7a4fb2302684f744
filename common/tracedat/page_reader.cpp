#include "common/tracedat/page_reader.h"

#include <algorithm>
#include <array>

namespace tsync {
namespace {

constexpr std::uint64_t kMaxChunk = 16 << 20;
constexpr std::uint64_t kPlainChunkPages = 16;
constexpr std::size_t kChunkHeaderSize = 8;
constexpr const char* kCutShort = "the file is cut short";

}  // namespace

PageReader::PageReader(const TraceFile& file, const TraceBuffer& buffer, const CpuExtent& extent)
    : file_(file.file()), buffer_(buffer), at_{extent.offset, extent.size} {
  if (buffer.compression == Compression::kNone) return;
  // The extent's size is no guide: trace-cmd 3.1 stores it 4 bytes short.
  const std::string count = file_.read_at(extent.offset, 4);
  if (count.size() < 4) damage_ = kCutShort;
  at_ = {extent.offset + 4, damage_.empty() ? load<std::uint32_t>(count.data(), buffer.layout.big_endian) : 0};
}

bool PageReader::append_to(std::string& pages) {
  if (at_.left == 0) return false;
  const std::size_t before = pages.size();
  try {
    return buffer_.compression == Compression::kNone ? read_plain(pages) : read_chunk(pages);
  } catch (const Error& error) {
    pages.resize(before);
    damage_ = error.what();
    at_.left = 0;
    return false;
  }
}

bool PageReader::read_plain(std::string& pages) {
  const std::size_t before = pages.size();
  const std::size_t wanted = std::min(at_.left, kPlainChunkPages * buffer_.layout.size);
  pages.resize(before + wanted);
  const std::size_t whole =
      file_.read_at(at_.offset, pages.data() + before, wanted) / buffer_.layout.size * buffer_.layout.size;
  if (whole == 0) throw Error(kCutShort);
  pages.resize(before + whole);
  at_ = {at_.offset + whole, at_.left - whole};
  return true;
}

bool PageReader::read_chunk(std::string& pages) {
  std::array<char, kChunkHeaderSize> header;
  if (file_.read_at(at_.offset, header.data(), header.size()) < header.size()) throw Error(kCutShort);
  const std::size_t packed_size = load<std::uint32_t>(header.data(), buffer_.layout.big_endian);
  const std::size_t plain_size = load<std::uint32_t>(header.data() + 4, buffer_.layout.big_endian);
  if (packed_size > kMaxChunk || plain_size > kMaxChunk || plain_size == 0 ||
      plain_size % buffer_.layout.size != 0) {
    fail("a chunk claims {} bytes packed and {} plain", packed_size, plain_size);
  }
  const std::string packed = file_.read_at(at_.offset + header.size(), packed_size);
  if (packed.size() < packed_size) throw Error(kCutShort);
  pages.resize(pages.size() + plain_size);
  decompress(buffer_.compression, packed, pages.data() + pages.size() - plain_size, plain_size);
  at_ = {at_.offset + header.size() + packed_size, at_.left - 1};
  return true;
}

bool PageReader::step_over_chunk(Position& at) const {
  if (buffer_.compression == Compression::kNone) {
    const std::uint64_t size = kPlainChunkPages * buffer_.layout.size;
    if (at.left <= size || at.offset + size >= file_.size()) return false;
    at = {at.offset + size, at.left - size};
    return true;
  }
  const std::string size = file_.read_at(at.offset, 4);
  if (at.left <= 1 || size.size() < 4) return false;
  at = {at.offset + kChunkHeaderSize + load<std::uint32_t>(size.data(), buffer_.layout.big_endian),
        at.left - 1};
  return true;
}

// Gallops, then halves its stride, so that only a logarithm of the skipped chunks is unpacked.
void PageReader::skip_while(const std::function<bool(std::int64_t)>& too_early) {
  const auto try_stride = [&](std::uint64_t stride) {
    PageReader ahead = *this;
    for (std::uint64_t i = 0; i < stride; ++i) {
      if (!step_over_chunk(ahead.at_)) return false;
    }
    const Position landing = ahead.at_;
    std::string pages;
    RawRecord first;
    if (!ahead.append_to(pages) || !PageCursor(pages.data(), buffer_.layout).next(first) ||
        !too_early(first.stamp)) {
      return false;
    }
    at_ = landing;
    return true;
  };
  std::uint64_t stride = 1;
  while (try_stride(stride)) stride *= 2;
  while ((stride /= 2) > 0) try_stride(stride);
}

}  // namespace tsync
