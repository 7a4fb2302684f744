#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <cstring>
#include <memory>
#include <string_view>

namespace tsync {

// Text that is appended to millions of times a second.
class TextBuffer {
 public:
  TextBuffer() { grow(256); }

  std::string_view view() const { return {data_.get(), size()}; }
  char* data() { return data_.get(); }
  std::size_t size() const { return static_cast<std::size_t>(end_ - data_.get()); }
  void truncate(std::size_t size) { end_ = data_.get() + size; }

  void put(char c) {
    reserve(1);
    *end_++ = c;
  }
  void put(std::string_view text) {
    reserve(text.size());
    if (!text.empty()) std::memcpy(end_, text.data(), text.size());
    end_ += text.size();
  }
  // For text with kOverrun readable bytes after it: a copy of fixed size needs no call.
  static constexpr std::size_t kOverrun = 32;
  void put_overrunning(const char* text, std::size_t size) {
    if (size > kOverrun) return put({text, size});
    reserve(kOverrun);
    std::memcpy(end_, text, kOverrun);
    end_ += size;
  }
  void fill(char c, std::size_t count) {
    reserve(count + 16);
    for (std::size_t done = 0; done < count; done += 16) std::memset(end_ + done, c, 16);
    end_ += count;
  }

  static unsigned decimal_digits(std::uint64_t value) {
    const unsigned guess = static_cast<unsigned>(std::bit_width(value | 1)) * 1233 >> 12;  // times log10(2)
    return guess + ((value | 1) >= kPowersOfTen[guess] ? 1 : 0);
  }
  static unsigned hex_digits(std::uint64_t value) {
    return (static_cast<unsigned>(std::bit_width(value | 1)) + 3) / 4;
  }

  // Exactly `digits` of them, with leading zeros.
  void put_decimal(std::uint64_t value, unsigned digits) {
    reserve(digits);
    char* at = end_ += digits;
    for (; digits >= 2; digits -= 2, value /= 100) std::memcpy(at -= 2, &kPairs[value % 100 * 2], 2);
    if (digits != 0) at[-1] = static_cast<char>('0' + value % 10);
  }
  void put_decimal(std::uint64_t value) { put_decimal(value, decimal_digits(value)); }
  void put_signed(std::int64_t value) {
    if (value < 0) put('-');
    put_decimal(value < 0 ? -static_cast<std::uint64_t>(value) : static_cast<std::uint64_t>(value));
  }
  // At most 16 digits.
  void put_hex(std::uint64_t value, unsigned digits, bool capitals = false) {
    reserve(16);
    value <<= 64 - 4 * digits;
    const std::array<std::uint64_t, 2> text = {hex_of(value >> 32, capitals),
                                               hex_of(value & 0xffffffff, capitals)};
    std::memcpy(end_, text.data(), 16);
    end_ += digits;
  }
  void put_hex(std::uint64_t value) { put_hex(value, hex_digits(value)); }
  void put_address(std::uint64_t value) {
    put("0x");
    put_hex(value);
  }

 private:
  static constexpr auto kPowersOfTen = [] {
    std::array<std::uint64_t, 20> powers{1};
    for (std::size_t i = 1; i < powers.size(); ++i) powers[i] = powers[i - 1] * 10;
    return powers;
  }();
  static constexpr auto kPairs = [] {
    std::array<char, 200> pairs{};
    for (std::size_t i = 0; i < 200; ++i)
      pairs[i] = static_cast<char>('0' + (i % 2 == 0 ? i / 20 : i / 2 % 10));
    return pairs;
  }();

  // Eight hexadecimal digits at once: each nibble is spread to a byte of its own.
  static std::uint64_t hex_of(std::uint64_t word, bool capitals) {
    word = (word | word << 16) & 0x0000ffff0000ffff;
    word = (word | word << 8) & 0x00ff00ff00ff00ff;
    word = (word | word << 4) & 0x0f0f0f0f0f0f0f0f;
    const std::uint64_t letters = (word + 0x0606060606060606) >> 4 & 0x0101010101010101;
    word += 0x3030303030303030 + letters * (capitals ? 7 : 39);
    return std::endian::native == std::endian::little ? __builtin_bswap64(word) : word;
  }

  void reserve(std::size_t more) {
    if (static_cast<std::size_t>(limit_ - end_) < more) [[unlikely]] {
      grow(more);
    }
  }
  [[gnu::noinline]] void grow(std::size_t more) {
    const std::size_t used = size();
    const std::size_t capacity = 2 * (used + more);
    std::unique_ptr<char[]> larger(new char[capacity]);
    std::copy_n(data_.get(), used, larger.get());
    data_ = std::move(larger);
    end_ = data_.get() + used;
    limit_ = data_.get() + capacity;
  }

  std::unique_ptr<char[]> data_;
  char* end_ = nullptr;
  char* limit_ = nullptr;
};

// Short text that is written often.
class Literal {
 public:
  Literal() : Literal("") {}
  explicit Literal(std::string_view text) : padded_(text), size_(text.size()) {
    padded_.resize(size_ + TextBuffer::kOverrun);
  }
  std::size_t size() const { return size_; }
  void write(TextBuffer& out) const { out.put_overrunning(padded_.data(), size_); }

 private:
  std::string padded_;
  std::size_t size_;
};

// True if every byte is printable ASCII.
inline bool is_plain(std::string_view text) {
  constexpr std::uint64_t kOnes = 0x0101010101010101;
  std::uint64_t odd = 0;
  std::size_t at = 0;
  for (; at + 8 <= text.size(); at += 8) {
    std::uint64_t word;
    std::memcpy(&word, text.data() + at, 8);
    odd |= word | (word - kOnes * 0x20) | (word + kOnes);  // sets a top bit for a byte below 0x20 or above 0x7e
  }
  for (; at < text.size(); ++at) odd |= static_cast<unsigned char>(text[at]) - 0x20U > 0x5eU ? 0x80 : 0;
  return (odd & kOnes * 0x80) == 0;
}

}  // namespace tsync
