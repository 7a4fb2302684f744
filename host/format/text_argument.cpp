#include "host/format/text_argument.h"

#include <cctype>
#include <cstdlib>

namespace tsync {
namespace {

void write_padded(std::string_view text, const Padding& padding, TextBuffer& out) {
  if (padding.precision >= 0) text = text.substr(0, static_cast<std::size_t>(padding.precision));
  if (text.size() >= padding.width) return out.put(text);
  if (!padding.left) out.fill(' ', padding.width - text.size());
  out.put(text);
  if (padding.left) out.fill(' ', padding.width - text.size());
}

// Old kernels left the names of enumerators in their formats. libtraceevent knows these, and gives others -1.
std::uint64_t value_of(std::string_view name) {
  if (!name.empty() && std::isdigit(static_cast<unsigned char>(name[0])) != 0)
    return std::strtoull(name.data(), nullptr, 0);
  constexpr std::array<std::string_view, 10> kSoftirqs = {"HI",       "TIMER",   "NET_TX", "NET_RX",  "BLOCK",
                                                          "IRQ_POLL", "TASKLET", "SCHED",  "HRTIMER", "RCU"};
  for (std::size_t i = 0; i < kSoftirqs.size(); ++i) {
    if (name == std::string(kSoftirqs[i]) + "_SOFTIRQ") return i;
  }
  if (name == "HRTIMER_NORESTART") return 0;
  return name == "HRTIMER_RESTART" ? 1 : ~std::uint64_t{0};
}

}  // namespace

TextArgument::TextArgument(tep_event& event, const tep_print_arg& argument, const PrintContext& context)
    : context_(&context) {
  const auto number = [&](const tep_print_arg* operand) {
    if (operand == nullptr) throw NotCovered{};
    number_ = Expression(event, *operand, context);
  };
  if (argument.type == TEP_PRINT_ATOM) {
    text_ = argument.atom.atom;
  } else if (argument.type == TEP_PRINT_FIELD) {
    const tep_format_field& field = named_field(event, argument.field.name);
    field_ = field_of(field, context.big_endian);
    field_.is_dynamic = false;
    const bool pointer = (field.flags & TEP_FIELD_IS_ARRAY) == 0 && field_.size == context.long_size;
    kind_ = pointer ? Kind::kKernelString : Kind::kField;
  } else if (argument.type == TEP_PRINT_STRING) {
    kind_ = Kind::kField;
    field_ = field_of(named_field(event, argument.string.string), context.big_endian);
    field_.is_dynamic = true;
  } else if (argument.type == TEP_PRINT_FLAGS) {
    kind_ = Kind::kFlags;
    number(argument.flags.field);
    text_ = argument.flags.delim != nullptr ? argument.flags.delim : "";
    compile_names(argument.flags.flags);
  } else if (argument.type == TEP_PRINT_SYMBOL) {
    kind_ = Kind::kSymbolic;
    number(argument.symbol.field);
    compile_names(argument.symbol.symbols);
    std::stable_sort(names_.begin(), names_.end(), [](auto& a, auto& b) { return a.value < b.value; });
  } else if (argument.type == TEP_PRINT_OP && argument.op.op != nullptr && argument.op.op[0] == '?') {
    kind_ = Kind::kChoose;
    number(argument.op.left);
    const tep_print_arg* both = argument.op.right;
    if (both == nullptr || both->type != TEP_PRINT_OP || both->op.left == nullptr || both->op.right == nullptr)
      throw NotCovered{};
    branches_.emplace_back(event, *both->op.left, context);
    branches_.emplace_back(event, *both->op.right, context);
  } else {
    throw NotCovered{};
  }
}

void TextArgument::compile_names(const tep_print_flag_sym* names) {
  for (; names != nullptr; names = names->next) {
    if (names->value == nullptr || names->str == nullptr) throw NotCovered{};
    names_.push_back({value_of(names->value), names->str});
  }
}

void TextArgument::write_flags(std::uint64_t value, const Padding& padding, TextBuffer& out) const {
  bool any = false;
  for (const Name& flag : names_) {
    const auto bits = static_cast<std::int64_t>(flag.value);
    if (value == 0 && bits < 0) return write_padded(flag.text, padding, out);
    if (bits <= 0 || (value & flag.value) != flag.value) continue;
    if (std::exchange(any, true)) out.put(text_);
    write_padded(flag.text, padding, out);
    value &= ~flag.value;
  }
  if (value == 0) return;
  if (any) out.put(text_);
  out.put_address(value);
}

void TextArgument::write(std::string_view payload, const Padding& padding, TextBuffer& out) const {
  switch (kind_) {
    case Kind::kConstant:
      return write_padded(text_, padding, out);
    case Kind::kField:
      return write_padded(field_.text(payload), padding, out);
    case Kind::kChoose:
      return branches_[number_.evaluate(payload) != 0 ? 0 : 1].write(payload, padding, out);
    case Kind::kFlags:
      return write_flags(number_.evaluate(payload), padding, out);
    case Kind::kSymbolic: {
      const std::uint64_t value = number_.evaluate(payload);
      const auto found =
          std::partition_point(names_.begin(), names_.end(), [&](auto& name) { return name.value < value; });
      return found != names_.end() && found->value == value ? write_padded(found->text, padding, out)
                                                            : out.put_address(value);
    }
    case Kind::kKernelString: {
      const auto found = context_->kernel_strings.find(field_.bits(payload));
      return found != context_->kernel_strings.end() ? out.put(found->second)
                                                     : out.put_hex(field_.bits(payload));
    }
  }
}

}  // namespace tsync
