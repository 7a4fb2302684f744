#pragma once

#include <memory>

#include "host/format/library.h"

namespace tsync {

// A numeric argument of a print format, with its constants folded. It computes as libtraceevent
// does, unsigned and in 64 bits, except that it reads nothing outside the payload and divides by 0 to give 0.
class Expression {
 public:
  Expression() = default;
  Expression(tep_event& event, const tep_print_arg& argument,
             const PrintContext& context);  // throws NotCovered

  std::uint64_t evaluate(std::string_view payload) const {
    if (operation_ == Operation::kField) return field_.bits(payload);
    return operation_ == Operation::kConstant ? constant_ : compute(payload);
  }

 private:
  enum class Operation : std::uint8_t {
    kConstant,
    kField,
    kElement,
    kLength,
    kChoose,
    kNot,
    kComplement,
    kOr,
    kAnd,
    kXor,
    kEither,
    kBoth,
    kLess,
    kGreater,
    kAtMost,
    kAtLeast,
    kEqual,
    kUnequal,
    kShiftLeft,
    kShiftRight,
    kAdd,
    kSubtract,
    kMultiply,
    kDivide,
    kRemainder,
  };

  void compile_operator(tep_event& event, const tep_print_arg_op& op, const PrintContext& context);
  std::uint64_t compute(std::string_view payload) const;

  Operation operation_ = Operation::kConstant;
  std::uint64_t constant_ = 0;
  Field field_;
  std::vector<Expression> operands_;
};

// The field that a TEP_PRINT_FIELD argument names. Throws NotCovered if there is none.
const tep_format_field& named_field(tep_event& event, const char* name);

}  // namespace tsync
