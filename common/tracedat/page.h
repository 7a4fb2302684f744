#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "common/base/bytes.h"

namespace tsync {

// The shape of a ring-buffer sub-buffer, called a page here.
struct PageLayout {
  std::uint32_t size = 4096;
  std::uint32_t long_size = 8;  // the kernel's
  bool big_endian = false;

  bool valid() const {
    return size >= 1024 && size <= (1U << 19) && (size & (size - 1)) == 0 && (long_size == 4 || long_size == 8);
  }
  std::uint32_t header_size() const { return 8 + long_size; }

  // From the text of events/header_page. Throws if that has no usable commit and data fields.
  static PageLayout describe(std::string_view header_page, bool big_endian);
  // That text, as a kernel with this layout gives it.
  std::string header_page() const;

  static void fields(auto& self, auto&& field) {
    field(1, self.size);
    field(2, self.long_size);
    field(3, self.big_endian);
  }
};

// In a format file: the number after `key` on the line that declares `field`, or 0.
std::uint32_t field_attribute(std::string_view text, std::string_view field, std::string_view key);

// Makes a page say that an unknown number of events was lost before it.
void mark_loss(char* page, const PageLayout& layout);

inline constexpr std::uint32_t kCommonFieldsSize = 8;  // u16 id, u8 flags, u8 preempt count, s32 pid
inline constexpr std::int64_t kUncountedLoss = -1;

struct RawRecord {
  std::int64_t stamp = 0;
  std::string_view payload;  // at least kCommonFieldsSize bytes
};

// A page that starts at `stamp` and holds these records, which must come from one page.
std::string make_page(std::span<const RawRecord> records, std::int64_t lost, std::int64_t stamp,
                      const PageLayout& layout);

// Walks the records of one untrusted page of layout.size bytes.
class PageCursor {
 public:
  PageCursor(const char* page, const PageLayout& layout);

  // Events dropped just before this page: 0, a count, or kUncountedLoss.
  std::int64_t lost() const { return lost_; }
  std::size_t bytes_left() const { return static_cast<std::size_t>(end_ - at_); }
  // A length pointed outside the page, so the rest of it was skipped.
  bool damaged() const { return damaged_; }

  bool next(RawRecord& record) {
    while (bytes_left() >= 4) {
      const auto word = load<std::uint32_t>(at_, big_endian_);
      const std::uint32_t type = big_endian_ ? word >> 27 : word & 31;
      const std::uint32_t delta = big_endian_ ? word & 0x7ffffff : word >> 5;
      std::size_t size = type * 4;
      at_ += 4;
      if (type == 0 || type > kLongestShortType) {
        if (!read_long_form(type, delta, size)) continue;
      }
      if (size < kCommonFieldsSize || size > bytes_left()) break_off();
      if (damaged_) return false;
      stamp_ += delta;
      record = {static_cast<std::int64_t>(stamp_), {at_, size}};
      at_ += size;
      return true;
    }
    return false;
  }

 private:
  static constexpr std::uint32_t kLongestShortType = 28;

  // True if data of `size` bytes follows; false for padding and time records.
  bool read_long_form(std::uint32_t type, std::uint32_t delta, std::size_t& size);
  void break_off();

  const char* at_;
  const char* end_;
  std::uint64_t stamp_;
  std::int64_t lost_ = 0;
  bool big_endian_;
  bool damaged_ = false;
};

template <class Visit>
void for_each_record(std::string_view pages, const PageLayout& layout, Visit&& visit) {
  for (; pages.size() >= layout.size; pages.remove_prefix(layout.size)) {
    PageCursor cursor(pages.data(), layout);
    for (RawRecord record; cursor.next(record);) visit(record);
  }
}

// What whole pages held, found without any event format.
struct PageTally {
  std::uint64_t events = 0;
  std::uint64_t lost = 0;  // of the losses that have a count
  std::uint64_t gaps = 0;
  std::uint64_t uncounted_gaps = 0;

  void add(std::string_view pages, const PageLayout& layout);
  void add(const PageTally& more) {
    events += more.events;
    lost += more.lost;
    gaps += more.gaps;
    uncounted_gaps += more.uncounted_gaps;
  }
  // One page, as PageCursor tells of it.
  void add(std::int64_t lost_before, std::size_t records) {
    gaps += lost_before != 0 ? 1 : 0;
    uncounted_gaps += lost_before == kUncountedLoss ? 1 : 0;
    lost += static_cast<std::uint64_t>(std::max<std::int64_t>(lost_before, 0));
    events += records;
  }
};

}  // namespace tsync
