#include "common/tracedat/chunk.h"

#include <zlib.h>
#include <zstd.h>

#include <algorithm>

#include "common/base/bytes.h"
#include "common/tracedat/compression.h"

namespace tsync {
namespace {

constexpr std::size_t kKindBytes = 32;

std::string footer_around(std::string_view kinds) {
  const auto sum = crc32(0, reinterpret_cast<const Bytef*>(kinds.data()), kKindBytes);
  return ByteWriter()
      .put<std::uint32_t>(ZSTD_MAGIC_SKIPPABLE_START)
      .put<std::uint32_t>(kKindBytes + 4)
      .bytes(kinds)
      .put<std::uint32_t>(sum)
      .str();
}

}  // namespace

ChunkSummary ChunkSummary::of(std::string_view pages, const PageLayout& layout) {
  ChunkSummary summary;
  for (std::size_t at = 0; at + layout.size <= pages.size(); at += layout.size) {
    PageCursor cursor(pages.data() + at, layout);
    std::size_t records = 0;
    for (RawRecord record; cursor.next(record); ++records) {
      summary.kinds.add(load<std::uint16_t>(record.payload.data(), layout.big_endian));
      summary.least_stamp = std::min(summary.least_stamp, record.stamp);
      summary.greatest_stamp = std::max(summary.greatest_stamp, record.stamp);
    }
    summary.tally.add(cursor.lost(), records);
    if (at == 0) summary.starts_lost = cursor.lost() != 0;
  }
  if (summary.tally.gaps > 0) summary.kinds.bits.set();  // nobody may pass a gap by
  return summary;
}

Chunk Chunk::pack(std::string_view pages, const EventKinds& kinds) {
  std::string bytes(kKindBytes, '\0');
  for (std::size_t bit = 0; bit < kinds.bits.size(); ++bit) {
    if (kinds.bits[bit]) bytes[bit / 8] = static_cast<char>(bytes[bit / 8] | 1 << bit % 8);
  }
  return {compress_zstd(pages) + footer_around(bytes), static_cast<std::uint32_t>(pages.size())};
}

std::optional<EventKinds> Chunk::kinds_in(std::string_view footer) {
  if (footer.size() != kFooterBytes || footer != footer_around(footer.substr(8, kKindBytes)))
    return std::nullopt;
  EventKinds kinds;
  for (std::size_t bit = 0; bit < kinds.bits.size(); ++bit)
    kinds.bits[bit] = (footer[8 + bit / 8] >> bit % 8 & 1) != 0;
  return kinds;
}

std::string Chunk::unpack() const {
  std::string pages(plain_size, '\0');
  decompress(Compression::kZstd, packed, pages.data(), pages.size());
  return pages;
}

}  // namespace tsync
