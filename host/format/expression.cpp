#include "host/format/expression.h"

#include <cstdlib>
#include <map>

namespace tsync {
namespace {

// libtraceevent never sign-extends: a cast only masks.
std::uint64_t mask_of_cast(std::string_view type) {
  if (type.starts_with("unsigned ")) type.remove_prefix(9);
  if (type == "u8" || type == "s8" || type == "char") return 0xff;
  if (type == "u16" || type == "s16" || type == "short") return 0xffff;
  if (type == "u32" || type == "s32" || type == "int") return 0xffffffff;
  return ~std::uint64_t{0};
}

const tep_print_arg& present(const tep_print_arg* argument) {
  if (argument == nullptr) throw NotCovered{};
  return *argument;
}

}  // namespace

const tep_format_field& named_field(tep_event& event, const char* name) {
  const tep_format_field* field = name != nullptr ? tep_find_any_field(&event, name) : nullptr;
  if (field == nullptr) throw NotCovered{};
  return *field;
}

Expression::Expression(tep_event& event, const tep_print_arg& argument, const PrintContext& context) {
  switch (argument.type) {
    case TEP_PRINT_NULL:
      return;
    case TEP_PRINT_ATOM:
      constant_ = std::strtoull(argument.atom.atom, nullptr, 0);
      return;
    case TEP_PRINT_FIELD:
      operation_ = Operation::kField;
      field_ = field_of(named_field(event, argument.field.name), context.big_endian);
      return;
    case TEP_PRINT_DYNAMIC_ARRAY_LEN:
      if (argument.dynarray.field == nullptr) throw NotCovered{};
      operation_ = Operation::kLength;
      field_ = field_of(*argument.dynarray.field, context.big_endian);
      return;
    case TEP_PRINT_TYPE: {
      Expression inner(event, present(argument.typecast.item), context);
      Expression mask;
      mask.constant_ = mask_of_cast(argument.typecast.type);
      if (~mask.constant_ == 0) {
        *this = std::move(inner);
        return;
      }
      operation_ = Operation::kAnd;
      operands_ = {std::move(inner), std::move(mask)};
      break;
    }
    case TEP_PRINT_OP:
      compile_operator(event, argument.op, context);
      break;
    default:
      throw NotCovered{};
  }
  const auto is_constant = [](const Expression& e) { return e.operation_ == Operation::kConstant; };
  if (operation_ != Operation::kElement && std::all_of(operands_.begin(), operands_.end(), is_constant)) {
    constant_ = compute({});
    operation_ = Operation::kConstant;
    operands_.clear();
  }
}

void Expression::compile_operator(tep_event& event, const tep_print_arg_op& op, const PrintContext& context) {
  using enum Operation;
  static const std::map<std::string_view, Operation> operations = {
      {"[", kElement},    {"?", kChoose},      {"!", kNot},      {"~", kComplement}, {"|", kOr},
      {"&", kAnd},        {"^", kXor},         {"||", kEither},  {"&&", kBoth},      {"<", kLess},
      {">", kGreater},    {"<=", kAtMost},     {">=", kAtLeast}, {"==", kEqual},     {"!=", kUnequal},
      {"<<", kShiftLeft}, {">>", kShiftRight}, {"+", kAdd},      {"-", kSubtract},   {"*", kMultiply},
      {"/", kDivide},     {"%", kRemainder}};
  const auto found = operations.find(op.op != nullptr ? op.op : "");
  if (found == operations.end()) throw NotCovered{};
  operation_ = found->second;
  const tep_print_arg& left = present(op.left);
  const tep_print_arg& right = present(op.right);
  const auto add = [&](const tep_print_arg& operand) { operands_.emplace_back(event, operand, context); };
  if (operation_ == kElement) {
    const tep_print_arg& array = left.type == TEP_PRINT_TYPE ? present(left.typecast.item) : left;
    if (array.type != TEP_PRINT_FIELD) throw NotCovered{};
    field_ = field_of(named_field(event, array.field.name), context.big_endian);
    if (&array != &left && !std::string_view(left.typecast.type).starts_with("void")) throw NotCovered{};
    add(right);
  } else if (operation_ == kChoose) {
    if (right.type != TEP_PRINT_OP) throw NotCovered{};
    add(left);
    add(present(right.op.left));
    add(present(right.op.right));
  } else {
    add(left);
    add(right);
  }
}

std::uint64_t Expression::compute(std::string_view payload) const {
  using enum Operation;
  if (operation_ == kLength) return field_.bits(payload) >> 16 & 0xffff;
  const std::uint64_t a = operands_[0].evaluate(payload);
  if (operation_ == kChoose) return operands_[a != 0 ? 1 : 2].evaluate(payload);
  if (operation_ == kElement) {
    if (a >= payload.size() || field_.offset + (a + 1) * field_.element_size > payload.size()) return 0;
    return load_sized(payload.data() + field_.offset + a * field_.element_size, field_.element_size,
                      field_.big_endian);
  }
  const std::uint64_t b = operands_[1].evaluate(payload);
  switch (operation_) {
    case kNot:
      return b == 0;
    case kComplement:
      return ~b;
    case kOr:
      return a | b;
    case kAnd:
      return a & b;
    case kXor:
      return a ^ b;
    case kEither:
      return a != 0 || b != 0;
    case kBoth:
      return a != 0 && b != 0;
    case kLess:
      return a < b;
    case kGreater:
      return a > b;
    case kAtMost:
      return a <= b;
    case kAtLeast:
      return a >= b;
    case kEqual:
      return a == b;
    case kUnequal:
      return a != b;
    case kShiftLeft:
      return a << (b & 63);
    case kShiftRight:
      return a >> (b & 63);
    case kAdd:
      return a + b;
    case kSubtract:
      return a - b;
    case kMultiply:
      return a * b;
    case kDivide:
      return b == 0 ? 0 : a / b;
    default:
      return b == 0 ? 0 : a % b;
  }
}

}  // namespace tsync
