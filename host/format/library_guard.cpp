#include "host/format/library_guard.h"

#include <cctype>

namespace tsync {
namespace {

constexpr std::size_t kLongestFormat = 128 << 10;
constexpr int kDeepestNesting = 64;
constexpr std::size_t kMostOperators = 4096;  // its parser recurses on each
constexpr int kFarthestField = 1 << 16;
constexpr std::uint64_t kLongestArray = 1 << 14;
constexpr int kWidestElement = 8;

}  // namespace

std::string_view objection_to_format(std::string_view text) {
  if (text.size() > kLongestFormat) return "it is longer than 128 KiB";
  int depth = 0;
  std::size_t operators = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\0' || static_cast<unsigned char>(c) > 127) return "it is not ASCII text";
    if (c == '"') quoted = !quoted;
    if (quoted && c == '\\') ++i;
    if (quoted) continue;
    if (c == '(' || c == '[' || c == '{') ++depth;
    if (c == ')' || c == ']' || c == '}') depth = std::max(depth - 1, 0);
    if (depth > kDeepestNesting) return "it nests deeper than 64";
    if (std::string_view("+-*/%&|^!~<>?([").find(c) != std::string_view::npos && ++operators > kMostOperators) {
      return "it has more than 4,096 operators";
    }
  }
  return {};
}

RecordGuard::RecordGuard(tep_event& event, const PrintContext& context) : context_(context) {
  for (const tep_format_field* list : {event.format.common_fields, event.format.fields}) {
    for (const tep_format_field* field = list; field != nullptr; field = field->next) {
      const bool sane = field->offset >= 0 && field->offset < kFarthestField && field->size >= 0 &&
                        field->size < kFarthestField;
      hopeless_ = hopeless_ || !sane;
    }
  }
  // A width taken from the record could ask for gigabytes.
  const std::string_view format = event.print_fmt.format != nullptr ? event.print_fmt.format : "";
  const bool has_width_argument = format.find("%*") != std::string_view::npos;
  try {
    for (const tep_print_arg* argument = event.print_fmt.args; argument != nullptr; argument = argument->next) {
      inspect(event, argument);
      if (has_width_argument && argument->type == TEP_PRINT_FIELD &&
          named_field(event, argument->field.name).size <= 4) {
        lengths_.emplace_back(event, *argument, context_);
      }
    }
  } catch (const NotCovered&) {
    hopeless_ = true;
  }
}

void RecordGuard::inspect(tep_event& event, const tep_print_arg* argument) {
  if (argument == nullptr) throw NotCovered{};
  const auto watch = [&](std::vector<Expression>& list, const tep_print_arg* operand) {
    inspect(event, operand);
    list.emplace_back(event, *operand, context_);
  };
  switch (argument->type) {
    case TEP_PRINT_FIELD:
      named_field(event, argument->field.name);
      return;
    case TEP_PRINT_STRING:
      named_field(event, argument->string.string);
      return;
    case TEP_PRINT_BITMASK:
    case TEP_PRINT_CPUMASK:
      named_field(event, argument->bitmask.bitmask);
      return;
    case TEP_PRINT_TYPE:
      return inspect(event, argument->typecast.item);
    case TEP_PRINT_FLAGS:
      return inspect(event, argument->flags.field);
    case TEP_PRINT_SYMBOL:
      return inspect(event, argument->symbol.field);
    case TEP_PRINT_HEX:
    case TEP_PRINT_HEX_STR:
      inspect(event, argument->hex.field);
      return watch(lengths_, argument->hex.size);
    case TEP_PRINT_INT_ARRAY:
      inspect(event, argument->int_array.field);
      if (argument->int_array.el_size == nullptr ||
          Expression(event, *argument->int_array.el_size, context_).evaluate({}) - 1 >= kWidestElement) {
        throw NotCovered{};
      }
      return watch(lengths_, argument->int_array.count);
    case TEP_PRINT_OP: {
      const std::string_view op = argument->op.op != nullptr ? argument->op.op : "";
      const tep_print_arg* right = argument->op.right;
      if (op == "?" && (right == nullptr || right->type != TEP_PRINT_OP)) throw NotCovered{};
      inspect(event, argument->op.left);
      if (op == "/" || op == "%") return watch(divisors_, right);
      return op == "[" ? watch(lengths_, right) : inspect(event, right);
    }
    default:
      return;
  }
}

bool RecordGuard::admits(std::string_view payload) const {
  return !hopeless_ &&
         std::none_of(divisors_.begin(), divisors_.end(), [&](auto& e) { return e.evaluate(payload) == 0; }) &&
         std::none_of(lengths_.begin(), lengths_.end(),
                      [&](auto& e) { return e.evaluate(payload) > kLongestArray; });
}

}  // namespace tsync
