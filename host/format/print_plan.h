#pragma once

#include "host/format/text_argument.h"

namespace tsync {

// An event's print format, as libtraceevent parsed it, turned into steps that print the same text
// without allocating or locking.
class PrintPlan {
 public:
  PrintPlan(tep_event& event, const PrintContext& context);  // throws NotCovered

  void write(std::string_view payload, TextBuffer& out) const;

 private:
  enum class Conversion : std::uint8_t {
    kSigned,
    kUnsigned,
    kHex,
    kCapitalHex,
    kOctal,
    kText,
    kPointer,
    kFunction,
    kFunctionOffset
  };

  struct Step {
    Literal before;
    Conversion conversion = Conversion::kSigned;
    unsigned spare_bits = 32;  // of 64, above the C type that the conversion names
    bool padded = false;
    Padding padding;
    Expression number;
    TextArgument text;
  };

  Step compile_conversion(std::string_view& format, tep_event& event, const tep_print_arg& argument) const;
  static void write_padded_number(const Step& step, std::uint64_t value, TextBuffer& out);

  const PrintContext& context_;
  std::vector<Step> steps_;
  Literal ending_;
};

}  // namespace tsync
