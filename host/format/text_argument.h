#pragma once

#include "host/format/expression.h"
#include "host/format/text_buffer.h"

namespace tsync {

// The flags, width and precision of a printf conversion.
struct Padding {
  std::uint32_t width = 0;
  int precision = -1;
  bool left = false;
  bool zeros = false;
  bool alternate = false;
};

// What a print format gives to a %s.
class TextArgument {
 public:
  TextArgument() = default;
  TextArgument(tep_event& event, const tep_print_arg& argument,
               const PrintContext& context);  // throws NotCovered

  void write(std::string_view payload, const Padding& padding, TextBuffer& out) const;

 private:
  enum class Kind : std::uint8_t { kConstant, kField, kKernelString, kFlags, kSymbolic, kChoose };

  struct Name {
    std::uint64_t value;
    std::string text;
  };

  void compile_names(const tep_print_flag_sym* names);
  void write_flags(std::uint64_t value, const Padding& padding, TextBuffer& out) const;

  Kind kind_ = Kind::kConstant;
  std::string text_;  // the constant, or what separates flags
  Field field_;
  Expression number_;
  std::vector<Name> names_;
  std::vector<TextArgument> branches_;
  const PrintContext* context_ = nullptr;
};

}  // namespace tsync
