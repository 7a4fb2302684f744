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

inline void require_within_limit(std::size_t length) {
  if (length > kMaxPayload) fail("a message of {} bytes is past the limit of {}", length, kMaxPayload);
}

inline Header parse_header(const char* bytes) {
  const Header header{load<std::uint32_t>(bytes), load<std::uint16_t>(bytes + 4)};
  require_within_limit(header.length);
  return header;
}

inline std::string header_for(std::uint16_t kind, std::size_t length) {
  require_within_limit(length);
  return ByteWriter().put<std::uint32_t>(length).put<std::uint16_t>(kind).str();
}

template <class T>
std::string frame(const T& message) {
  const std::string payload = codec::encode(message);
  return header_for(T::kKind, payload.size()) + payload;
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
