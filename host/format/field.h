#pragma once

#include <string>
#include <string_view>

#include "common/base/bytes.h"

namespace tsync {

// One field of an event. Reading stays inside the payload, and gives 0 or nothing past its end.
struct Field {
  enum class Kind : std::uint8_t { kInteger, kText, kArray };

  std::uint32_t offset = 0;
  std::uint32_t size = 0;  // 0: the rest of the record
  std::uint32_t element_size = 1;
  Kind kind = Kind::kInteger;
  bool is_signed = false;
  bool is_pointer = false;
  bool is_dynamic = false;   // it holds the place and length of its data
  bool is_relative = false;  // and that place counts from the field's end
  bool big_endian = false;
  std::string name;

  static void fields(auto& self, auto&& field) {
    field(1, self.offset);
    field(2, self.size);
    field(3, self.element_size);
    field(4, self.kind);
    field(5, self.is_signed);
    field(6, self.is_pointer);
    field(7, self.is_dynamic);
    field(8, self.is_relative);
    field(9, self.big_endian);
    field(10, self.name);
  }

  // Brings any values within what the readers below rely on.
  void make_safe() {
    constexpr std::uint32_t kFar = 1 << 20;  // past any record, and safe to add
    offset = std::min(offset, kFar);
    size = std::min(size, kFar);
    if (!is_word(element_size)) element_size = 1;
    kind = std::min(kind, Kind::kArray);
  }

  static bool is_word(std::uint32_t bytes) { return bytes == 1 || bytes == 2 || bytes == 4 || bytes == 8; }

  std::uint64_t bits(std::string_view payload) const {
    return offset + size <= payload.size() ? load_sized(payload.data() + offset, size, big_endian) : 0;
  }

  [[gnu::always_inline]] std::int64_t integer(std::string_view payload) const {
    return extend(bits(payload), size);
  }

  std::string_view bytes(std::string_view payload) const {
    std::size_t from = offset;
    std::size_t length = size == 0 ? payload.size() : size;
    if (is_dynamic) {
      const std::uint64_t place = bits(payload);
      from = (place & 0xffff) + (is_relative ? offset + size : 0);
      length = size == 2 ? payload.size() : place >> 16 & 0xffff;  // old kernels kept no length
    }
    return from <= payload.size() ? payload.substr(from, length) : std::string_view();
  }

  std::string_view text(std::string_view payload) const {
    const std::string_view all = bytes(payload);
    return all.substr(0, all.find('\0'));
  }

  std::size_t element_count(std::string_view payload) const { return bytes(payload).size() / element_size; }
  std::int64_t element(std::string_view payload, std::size_t index) const {
    return extend(load_sized(bytes(payload).data() + index * element_size, element_size, big_endian),
                  element_size);
  }

 private:
  std::int64_t extend(std::uint64_t value, std::uint32_t width) const {
    const std::uint32_t spare = is_signed && width - 1 < 7 ? 64 - 8 * width : 0;
    return static_cast<std::int64_t>(value << spare) >> spare;
  }
};

}  // namespace tsync
