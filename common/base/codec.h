#pragma once

#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "common/base/error.h"

// Protocol Buffers for plain structs. A struct lists its members once, with their field numbers:
//   static void fields(auto& self, auto&& field) { field(1, self.cpu); field(2, self.data); }
// Unknown numbers are skipped and missing ones keep their default, so a struct may gain members.
// A number is never reused.
namespace tsync::codec {

template <class T>
std::string encode(const T& message);
template <class T>
T decode(std::string_view bytes);

namespace detail {

template <class T>
constexpr bool kIsNumber = std::is_integral_v<T> || std::is_enum_v<T>;

template <class T>
void write(protozero::pbf_writer& out, std::uint32_t number, const T& value) {
  if constexpr (kIsNumber<T>) {
    out.add_uint64(number, static_cast<std::uint64_t>(value));
  } else if constexpr (std::is_same_v<T, std::string>) {
    out.add_bytes(number, value);
  } else {
    out.add_bytes(number, encode(value));
  }
}

template <class T>
void write(protozero::pbf_writer& out, std::uint32_t number, const std::vector<T>& values) {
  for (const T& value : values) write(out, number, value);
}

template <class T>
void read(protozero::pbf_reader& in, T& value) {
  using protozero::pbf_wire_type;
  if (in.wire_type() != (kIsNumber<T> ? pbf_wire_type::varint : pbf_wire_type::length_delimited)) {
    fail("field {} has the wrong type", in.tag());
  }
  if constexpr (kIsNumber<T>) {
    value = static_cast<T>(in.get_uint64());
  } else if constexpr (std::is_same_v<T, std::string>) {
    value = in.get_bytes();
  } else {
    const auto view = in.get_view();
    value = decode<T>({view.data(), view.size()});
  }
}

template <class T>
void read(protozero::pbf_reader& in, std::vector<T>& values) {
  read(in, values.emplace_back());
}

}  // namespace detail

template <class T>
std::string encode(const T& message) {
  std::string bytes;
  protozero::pbf_writer out(bytes);
  T::fields(message, [&](std::uint32_t number, const auto& value) { detail::write(out, number, value); });
  return bytes;
}

template <class T>
void decode_into(std::string_view bytes, T& message) {
  try {
    for (protozero::pbf_reader in(bytes.data(), bytes.size()); in.next();) {
      bool known = false;
      T::fields(message, [&](std::uint32_t number, auto& value) {
        if (known || number != in.tag()) return;
        known = true;
        detail::read(in, value);
      });
      if (!known) in.skip();
    }
  } catch (const protozero::exception& error) {
    fail("malformed fields ({})", error.what());
  }
}

template <class T>
T decode(std::string_view bytes) {
  T message{};
  decode_into(bytes, message);
  return message;
}

}  // namespace tsync::codec
