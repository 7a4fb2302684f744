#include "common/tracedat/page.h"

#include "common/base/text.h"

namespace tsync {
namespace {

constexpr std::uint32_t kPadding = 29;
constexpr std::uint32_t kTimeExtend = 30;
constexpr std::uint32_t kAbsoluteStamp = 31;
constexpr int kDeltaBits = 27;
constexpr std::uint64_t kLengthMask = (1U << 27) - 1;
constexpr std::uint64_t kLossCounted = 1U << 30;
constexpr std::uint64_t kLoss = 1U << 31;

}  // namespace

std::uint32_t field_attribute(std::string_view text, std::string_view field, std::string_view key) {
  const auto line = text.find(field);
  const auto at = line == std::string_view::npos ? line : text.find(key, line);
  if (at == std::string_view::npos) return 0;
  text.remove_prefix(at + key.size());
  return parse_integer<std::uint32_t>(text.substr(0, text.find_first_of(";\n"))).value_or(0);
}

void mark_loss(char* page, const PageLayout& layout) {
  char* low_half = page + 8 + (layout.big_endian ? layout.long_size - 4 : 0);
  const auto commit = load<std::uint32_t>(low_half, layout.big_endian);
  const auto marked = in_order(static_cast<std::uint32_t>((commit | kLoss) & ~kLossCounted), layout.big_endian);
  std::memcpy(low_half, &marked, sizeof marked);
}

std::string make_page(std::span<const RawRecord> records, std::int64_t lost, std::int64_t stamp,
                      const PageLayout& layout) {
  constexpr std::size_t kLongestShortRecord = 112;
  const auto put_long = [&](ByteWriter& out, std::uint64_t value) {
    layout.long_size == 8 ? out.put<std::uint64_t>(value) : out.put<std::uint32_t>(value);
  };
  ByteWriter body(layout.big_endian);
  const auto put_head = [&](std::uint64_t type, std::uint64_t delta) {
    body.put<std::uint32_t>(layout.big_endian ? type << kDeltaBits | delta : delta << 5 | type);
  };
  const std::int64_t first = records.empty() ? stamp : records.front().stamp;
  stamp = first;
  for (const RawRecord& record : records) {
    auto delta = static_cast<std::uint64_t>(record.stamp) - static_cast<std::uint64_t>(stamp);
    if (delta >> kDeltaBits != 0) {
      const std::uint64_t time = record.stamp < stamp ? static_cast<std::uint64_t>(record.stamp) : delta;
      put_head(record.stamp < stamp ? kAbsoluteStamp : kTimeExtend, time & kLengthMask);
      body.put<std::uint32_t>(time >> kDeltaBits);
      delta = 0;
    }
    stamp = record.stamp;
    const std::size_t size = record.payload.size();
    put_head(size <= kLongestShortRecord ? size / 4 : 0, delta);
    if (size > kLongestShortRecord) body.put<std::uint32_t>(size + 4);
    body.bytes(record.payload);
  }
  const bool counted = lost > 0 && layout.header_size() + body.str().size() + layout.long_size <= layout.size;
  ByteWriter out(layout.big_endian);
  put_long(out.put<std::int64_t>(first),
           body.str().size() | (lost != 0 ? kLoss : 0) | (counted ? kLossCounted : 0));
  out.bytes(body.str());
  if (counted) put_long(out, static_cast<std::uint64_t>(lost));
  std::string page = out.str();
  page.resize(layout.size);
  return page;
}

std::string PageLayout::header_page() const {
  return fmt::format(
      "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
      "\tfield: local_t commit;\toffset:8;\tsize:{};\tsigned:1;\n"
      "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
      "\tfield: char data;\toffset:{};\tsize:{};\tsigned:0;\n",
      long_size, header_size(), size - header_size());
}

PageLayout PageLayout::describe(std::string_view header_page, bool big_endian) {
  const PageLayout layout{
      field_attribute(header_page, " data;", "offset:") + field_attribute(header_page, " data;", "size:"),
      field_attribute(header_page, " commit;", "size:"), big_endian};
  if (layout.long_size != 4 && layout.long_size != 8) fail("its header_page describes no known ring buffer");
  return layout;
}

PageCursor::PageCursor(const char* page, const PageLayout& layout)
    : at_(page + layout.header_size()),
      end_(at_),
      stamp_(load<std::uint64_t>(page, layout.big_endian)),
      big_endian_(layout.big_endian) {
  const std::uint64_t commit = load_sized(page + 8, layout.long_size, big_endian_);
  const std::size_t room = layout.size - layout.header_size();
  const std::size_t length = commit & kLengthMask;
  damaged_ = length > room;
  if (damaged_) return;
  end_ = at_ + length;
  if ((commit & kLoss) == 0) return;
  if ((commit & kLossCounted) != 0 && length + layout.long_size <= room) {
    lost_ = static_cast<std::int64_t>(load_sized(end_, layout.long_size, big_endian_));
  }
  if (lost_ <= 0 || lost_ >> 48 != 0) lost_ = kUncountedLoss;
}

void PageCursor::break_off() {
  damaged_ = true;
  at_ = end_;
}

bool PageCursor::read_long_form(std::uint32_t type, std::uint32_t delta, std::size_t& size) {
  if (type == kPadding && delta == 0) {  // the rest of the page is unused
    at_ = end_;
    return false;
  }
  if (bytes_left() < 4) {
    break_off();
    return false;
  }
  const std::uint64_t word = load<std::uint32_t>(at_, big_endian_);
  if (type == kPadding) {
    stamp_ += delta;
    if (word > bytes_left()) break_off();
    if (!damaged_) at_ += word;
    return false;
  }
  at_ += 4;
  if (type == kTimeExtend) {
    stamp_ += (word << kDeltaBits) + delta;
  } else if (type == kAbsoluteStamp) {
    constexpr std::uint64_t kWrap = std::uint64_t{1} << 59;  // the record holds only the bits below this
    const std::uint64_t high = stamp_ & ~(kWrap - 1);
    const std::uint64_t stamp = high | ((word << kDeltaBits) + delta);
    stamp_ = high != 0 && stamp < stamp_ ? stamp + kWrap : stamp;
  } else {
    size = word < 4 ? 0 : (word - 4 + 3) & ~std::uint64_t{3};
    return true;
  }
  return false;
}

void PageTally::add(std::string_view pages, const PageLayout& layout) {
  for (; pages.size() >= layout.size; pages.remove_prefix(layout.size)) {
    PageCursor cursor(pages.data(), layout);
    std::size_t records = 0;
    for (RawRecord record; cursor.next(record);) ++records;
    add(cursor.lost(), records);
  }
}

}  // namespace tsync
