#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string>
#include <string_view>

#include "common/base/error.h"

namespace tsync {

// Converts between this machine's byte order and the given one.
template <class T>
T in_order(T value, bool big_endian) {
  if (big_endian == (std::endian::native == std::endian::big)) return value;
  if constexpr (sizeof(T) == 8) return static_cast<T>(__builtin_bswap64(static_cast<std::uint64_t>(value)));
  if constexpr (sizeof(T) == 4) return static_cast<T>(__builtin_bswap32(static_cast<std::uint32_t>(value)));
  if constexpr (sizeof(T) == 2) return static_cast<T>(__builtin_bswap16(static_cast<std::uint16_t>(value)));
  return value;
}

template <class T>
T load(const char* at, bool big_endian = false) {
  T value;
  std::memcpy(&value, at, sizeof value);
  return in_order(value, big_endian);
}

// An unsigned integer of 1, 2, 4 or 8 bytes; 0 for any other size.
inline std::uint64_t load_sized(const char* at, std::size_t size, bool big_endian) {
  if (size == 4) return load<std::uint32_t>(at, big_endian);
  if (size == 8) return load<std::uint64_t>(at, big_endian);
  if (size == 2) return load<std::uint16_t>(at, big_endian);
  return size == 1 ? load<std::uint8_t>(at) : 0;
}

// Reads untrusted bytes, and throws Error instead of passing their end.
class ByteReader {
 public:
  ByteReader(std::string_view bytes, bool big_endian) : rest_(bytes), big_endian_(big_endian) {}

  std::string_view bytes(std::uint64_t size) {
    if (size > rest_.size()) fail("a field of {} bytes has only {} left", size, rest_.size());
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return taken;
  }
  template <class T>
  T get() {
    return load<T>(bytes(sizeof(T)).data(), big_endian_);
  }
  std::string_view c_string() {
    const auto length = rest_.find('\0');
    if (length == std::string_view::npos) fail("a name has no end");
    return bytes(length + 1).substr(0, length);
  }
  std::size_t remaining() const { return rest_.size(); }

 private:
  std::string_view rest_;
  bool big_endian_;
};

class ByteWriter {
 public:
  explicit ByteWriter(bool big_endian = false) : big_endian_(big_endian) {}

  template <class T, class Value>
  ByteWriter& put(Value value) {
    const T ordered = in_order(static_cast<T>(value), big_endian_);
    return bytes({reinterpret_cast<const char*>(&ordered), sizeof ordered});
  }
  ByteWriter& bytes(std::string_view more) {
    bytes_ += more;
    return *this;
  }
  ByteWriter& c_string(std::string_view text) { return bytes(text.substr(0, text.find('\0'))).put<char>(0); }
  template <class Length>
  ByteWriter& blob(std::string_view more) {
    return put<Length>(more.size()).bytes(more);
  }
  const std::string& str() const { return bytes_; }

 private:
  std::string bytes_;
  bool big_endian_;
};

}  // namespace tsync
