#pragma once

extern "C" {
#include <event-parse.h>
#include <trace-seq.h>
}

#include <unordered_map>

#include "host/format/field.h"
#include "host/format/symbols.h"

// What the files of this folder share about libtraceevent. Nothing outside it includes this.
namespace tsync {

// What a print format may refer to.
struct PrintContext {
  const Symbols& symbols;
  std::unordered_map<std::uint64_t, std::string> kernel_strings;  // from printk_formats
  std::uint32_t long_size;
  bool big_endian;
};

// The format uses something that only libtraceevent can print.
struct NotCovered {};

inline Field field_of(const tep_format_field& parsed, bool big_endian) {
  const auto has = [&](unsigned long flag) { return (parsed.flags & flag) != 0; };
  Field field{.offset = static_cast<std::uint32_t>(parsed.offset),
              .size = static_cast<std::uint32_t>(parsed.size),
              .element_size = parsed.elementsize,
              .is_signed = has(TEP_FIELD_IS_SIGNED),
              .is_pointer = has(TEP_FIELD_IS_POINTER),
              .is_dynamic = has(TEP_FIELD_IS_DYNAMIC),
              .is_relative = has(TEP_FIELD_IS_RELATIVE),
              .big_endian = big_endian,
              .name = parsed.name != nullptr ? parsed.name : ""};
  field.make_safe();
  if (has(TEP_FIELD_IS_ARRAY) || !Field::is_word(field.size)) {
    // libtraceevent also calls arrays of u8 strings, but those hold addresses and packets.
    const std::string_view type = parsed.type != nullptr ? parsed.type : "";
    const bool text =
        type.find("char") != std::string_view::npos && type.find("unsigned") == std::string_view::npos;
    field.kind = text && !field.is_pointer ? Field::Kind::kText : Field::Kind::kArray;
  }
  return field;
}

}  // namespace tsync
