#pragma once

#include <optional>
#include <variant>

#include "common/base/bytes.h"
#include "common/base/codec.h"

// A stream of structs: u32 payload length, u16 kind (the struct's kKind), payload. Little-endian.
namespace tsync::framing {

inline constexpr std::size_t kHeaderSize = 6;
inline constexpr std::size_t kMaxPayload = std::size_t{1} << 20;

struct Header {
  std::uint32_t length;
  std::uint16_t kind;
};

inline Header parse_header(const char* bytes) {
  const Header header{load<std::uint32_t>(bytes), load<std::uint16_t>(bytes + 4)};
  if (header.length > kMaxPayload)
    fail("a message of {} bytes is past the limit of {}", header.length, kMaxPayload);
  return header;
}

template <class T>
std::string frame(const T& message) {
  const std::string payload = codec::encode(message);
  if (payload.size() > kMaxPayload)
    fail("a message of {} bytes is past the limit of {}", payload.size(), kMaxPayload);
  return ByteWriter().put<std::uint32_t>(payload.size()).put<std::uint16_t>(T::kKind).str() + payload;
}

// None for a kind that a later release added.
template <class Variant, std::size_t Index = 0>
std::optional<Variant> parse(std::uint16_t kind, std::string_view payload) {
  if constexpr (Index == std::variant_size_v<Variant>) {
    return std::nullopt;
  } else {
    using T = std::variant_alternative_t<Index, Variant>;
    if (kind == T::kKind) return Variant(codec::decode<T>(payload));
    return parse<Variant, Index + 1>(kind, payload);
  }
}

}  // namespace tsync::framing
