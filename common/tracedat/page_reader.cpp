#include "common/tracedat/page_reader.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace tsync {
namespace {

constexpr std::uint64_t kMaxChunk = 16 << 20;
constexpr std::uint64_t kPlainChunkPages = 16;
constexpr std::size_t kChunkHeaderSize = 8;
constexpr std::uint64_t kCountSize = 4;  // trace-cmd 3.1 leaves the count of chunks out of a CPU's size
constexpr const char* kCutShort = "the file is cut short";

}  // namespace

PageReader::PageReader(const TraceFile& file, const TraceBuffer& buffer, const CpuExtent& extent)
    : file_(file.file()),
      buffer_(buffer),
      at_(std::min<std::uint64_t>(extent.offset, INT64_MAX / 2)),
      end_(at_ + std::min<std::uint64_t>(extent.size, INT64_MAX / 2)),
      search_allowance_(16 * (std::min(extent.size, file_.size()) + kMaxChunk)) {
  if (!compressed()) return;
  const std::string count = file_.read_at(at_, kCountSize);
  if (count.size() == kCountSize) chunks_left_ = load<std::uint32_t>(count.data(), buffer.layout.big_endian);
  at_ += kCountSize;
}

void PageReader::write_gap(char* page) const {
  std::memset(page, 0, buffer_.layout.size);
  const std::uint64_t stamp = in_order(latest_stamp_, buffer_.layout.big_endian);
  std::memcpy(page, &stamp, sizeof stamp);
  mark_loss(page, buffer_.layout);
}

// The size says where the chunks end, and the count must agree with it.
bool PageReader::append_to(std::string& pages) {
  if (wanted_ && buffer_.compression == Compression::kZstd) pass_unwanted_chunks();
  if (at_ >= end_ && (chunks_left_ == 0 || !damage_.empty())) return false;
  const std::size_t before = pages.size();
  const std::size_t page_size = buffer_.layout.size;
  try {
    if (at_ >= end_) fail("its count of chunks does not match its size");
    compressed() ? read_chunk(pages) : read_plain(pages);
  } catch (const Error& error) {
    if (damage_.empty()) damage_ = error.what();
    pages.resize(before + page_size);
    write_gap(pages.data() + before);
    find_next_chunk();
  }
  for (char* page = pages.data() + before; page != pages.data() + pages.size(); page += page_size) {
    const char* header_end = page + buffer_.layout.header_size();
    if (std::all_of<const char*>(page, header_end, [](char byte) { return byte == 0; })) {
      if (damage_.empty()) damage_ = "a page is zeroed";
      write_gap(page);
    }
    latest_stamp_ = load<std::uint64_t>(page, buffer_.layout.big_endian);
  }
  return true;
}

void PageReader::read_plain(std::string& pages) {
  const std::size_t before = pages.size();
  const std::size_t wanted = std::min(end_ - at_, kPlainChunkPages * buffer_.layout.size);
  pages.resize(before + wanted);
  const std::size_t whole =
      file_.read_at(at_, pages.data() + before, wanted) / buffer_.layout.size * buffer_.layout.size;
  if (whole == 0) throw Error(kCutShort);
  pages.resize(before + whole);
  at_ += whole;
}

void PageReader::read_chunk(std::string& pages) {
  std::array<char, kChunkHeaderSize> header;
  if (file_.read_at(at_, header.data(), header.size()) < header.size()) throw Error(kCutShort);
  const std::size_t packed_size = load<std::uint32_t>(header.data(), buffer_.layout.big_endian);
  const std::size_t plain_size = load<std::uint32_t>(header.data() + 4, buffer_.layout.big_endian);
  const std::uint64_t next = at_ + header.size() + packed_size;
  if (packed_size > kMaxChunk || plain_size > kMaxChunk || plain_size == 0 ||
      plain_size % buffer_.layout.size != 0 || next > end_ + kCountSize) {
    fail("a chunk claims {} bytes packed and {} plain", packed_size, plain_size);
  }
  const std::uint64_t allowance = search_allowance_;
  search_allowance_ -= std::min<std::uint64_t>(allowance, packed_size + plain_size);
  const std::string packed = file_.read_at(at_ + header.size(), packed_size);
  if (packed.size() < packed_size) throw Error(kCutShort);
  pages.resize(pages.size() + plain_size);
  decompress(buffer_.compression, packed, pages.data() + pages.size() - plain_size, plain_size);
  search_allowance_ = allowance;
  at_ = next;
  --chunks_left_;
}

// A zstd frame begins with a magic number, so what follows a damaged chunk can be found again.
void PageReader::find_next_chunk() {
  constexpr std::string_view kFrameMagic = "\x28\xb5\x2f\xfd";
  constexpr std::size_t kWindow = 4096;
  std::uint64_t from = std::exchange(at_, end_) + kChunkHeaderSize + 1;
  search_allowance_ -= std::min<std::uint64_t>(search_allowance_, kWindow);
  if (buffer_.compression != Compression::kZstd || search_allowance_ == 0) return;
  for (; from < end_; from += kWindow) {
    const std::string bytes = file_.read_at(from, kWindow + kFrameMagic.size() - 1);
    const std::size_t found = bytes.find(kFrameMagic);
    if (found != std::string::npos && from + found < end_) at_ = from + found - kChunkHeaderSize;
    if (found != std::string::npos || bytes.empty()) return;
  }
}

// One read takes a chunk's footer and the next one's size.
void PageReader::pass_unwanted_chunks() {
  for (std::string bytes = file_.read_at(at_, 4); at_ < end_ && bytes.size() == 4;
       bytes.erase(0, Chunk::kFooterBytes)) {
    const std::uint64_t size = load<std::uint32_t>(bytes.data(), buffer_.layout.big_endian);
    const std::uint64_t next = at_ + kChunkHeaderSize + size;
    if (size < Chunk::kFooterBytes || next > end_) return;
    bytes = file_.read_at(next - Chunk::kFooterBytes, Chunk::kFooterBytes + 4);
    const auto kinds = Chunk::kinds_in(std::string_view(bytes).substr(0, Chunk::kFooterBytes));
    if (!kinds || kinds->meets(*wanted_)) return;
    at_ = next;
    --chunks_left_;
  }
}

// Never over the last one.
bool PageReader::step_over_chunk() {
  std::uint64_t size = kPlainChunkPages * buffer_.layout.size;
  if (compressed()) {
    const std::string packed = file_.read_at(at_, 4);
    if (packed.size() < 4) return false;
    size = kChunkHeaderSize + load<std::uint32_t>(packed.data(), buffer_.layout.big_endian);
    --chunks_left_;
  }
  at_ += size;
  return at_ < end_;
}

// Gallops, then halves its stride, so that only a logarithm of the skipped chunks is unpacked.
void PageReader::skip_while(const std::function<bool(std::int64_t)>& too_early) {
  const auto try_stride = [&](std::uint64_t stride) {
    PageReader ahead = *this;
    for (std::uint64_t i = 0; i < stride; ++i) {
      if (!ahead.step_over_chunk()) return false;
    }
    const auto landing = std::pair(ahead.at_, ahead.chunks_left_);
    std::string pages;
    RawRecord first;
    if (!ahead.append_to(pages) || !PageCursor(pages.data(), buffer_.layout).next(first) ||
        !too_early(first.stamp)) {
      return false;
    }
    std::tie(at_, chunks_left_) = landing;
    return true;
  };
  std::uint64_t stride = 1;
  while (try_stride(stride)) stride *= 2;
  while ((stride /= 2) > 0) try_stride(stride);
}

}  // namespace tsync
