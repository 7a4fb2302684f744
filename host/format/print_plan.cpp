#include "host/format/print_plan.h"

#include <cctype>

#include "common/base/text.h"

namespace tsync {
namespace {

constexpr std::uint32_t kWidest = 256;

char take(std::string_view& format) {
  if (format.empty()) throw NotCovered{};
  const char next = format[0];
  format.remove_prefix(1);
  return next;
}

bool take(std::string_view& format, std::string_view any_of) {
  return !format.empty() && any_of.find(format[0]) != std::string_view::npos && take(format) != 0;
}

std::uint32_t take_number(std::string_view& format) {
  const std::string_view digits = format.substr(0, format.find_first_not_of("0123456789"));
  format.remove_prefix(digits.size());
  return digits.empty() ? 0 : std::min(parse_integer<std::uint32_t>(digits).value_or(kWidest), kWidest);
}

// The text up to the next conversion.
std::string take_literal(std::string_view& format) {
  std::string text;
  while (!format.empty() && (format[0] != '%' || format.starts_with("%%"))) {
    char next = take(format);
    if (next == '%') take(format);
    if (next == '\\') {
      next = take(format);
      if (const auto escape = std::string_view("ntr").find(next); escape != std::string_view::npos)
        next = "\n\t\r"[escape];
    }
    text += next;
  }
  return text;
}

Padding take_padding(std::string_view& format) {
  Padding padding;
  for (;;) {
    if (take(format, "-")) {
      padding.left = true;
    } else if (take(format, "0")) {
      padding.zeros = true;
    } else if (take(format, "#")) {
      padding.alternate = true;
    } else {
      break;
    }
  }
  padding.width = take_number(format);
  if (take(format, ".")) padding.precision = static_cast<int>(take_number(format));
  return padding;
}

}  // namespace

PrintPlan::PrintPlan(tep_event& event, const PrintContext& context) : context_(context) {
  if ((event.flags & (TEP_EVENT_FL_FAILED | TEP_EVENT_FL_ISBPRINT)) != 0 || event.print_fmt.format == nullptr)
    throw NotCovered{};
  std::string_view format = event.print_fmt.format;
  for (const tep_print_arg* argument = event.print_fmt.args;; argument = argument->next) {
    const Literal literal(take_literal(format));
    if (format.empty()) {
      ending_ = literal;
      return;
    }
    if (argument == nullptr) throw NotCovered{};
    steps_.push_back(compile_conversion(format, event, *argument));
    steps_.back().before = literal;
  }
}

PrintPlan::Step PrintPlan::compile_conversion(std::string_view& format, tep_event& event,
                                              const tep_print_arg& argument) const {
  take(format);
  Step step{.padding = take_padding(format)};
  step.padded = step.padding.width > 0 || step.padding.precision >= 0 || step.padding.alternate;
  if (take(format, "h")) step.spare_bits = take(format, "h") ? 56 : 48;
  while (take(format, "lLzZ")) step.spare_bits = 0;

  const char letter = take(format);
  if (letter == 's') {
    step.conversion = Conversion::kText;
    step.text = TextArgument(event, argument, context_);
    return step;
  }
  if (letter == 'p') {
    step.conversion = take(format, "sf")   ? Conversion::kFunction
                      : take(format, "SF") ? Conversion::kFunctionOffset
                                           : Conversion::kPointer;
    // Other letters ask for addresses of networks and the like.
    if (step.conversion == Conversion::kPointer && take(format, "MmIiUh")) throw NotCovered{};
  } else {
    constexpr std::string_view kLetters = "duxXo";  // in the order of Conversion
    const auto index = kLetters.find(letter == 'i' ? 'd' : letter);
    if (index == std::string_view::npos) throw NotCovered{};
    step.conversion = static_cast<Conversion>(index);
    step.padded = step.padded || step.conversion > Conversion::kHex;
  }
  step.number = Expression(event, argument, context_);
  return step;
}

void PrintPlan::write_padded_number(const Step& step, std::uint64_t value, TextBuffer& out) {
  const Padding& padding = step.padding;
  std::string_view prefix;
  unsigned digits = TextBuffer::hex_digits(value);
  if (step.conversion <= Conversion::kUnsigned) {
    if (step.conversion == Conversion::kSigned && static_cast<std::int64_t>(value) < 0) {
      prefix = "-";
      value = -value;
    }
    digits = TextBuffer::decimal_digits(value);
  } else if (step.conversion == Conversion::kOctal) {
    digits = (static_cast<unsigned>(std::bit_width(value | 1)) + 2) / 3;
    if (padding.alternate && value != 0 && padding.precision <= static_cast<int>(digits)) prefix = "0";
  } else if (padding.alternate && value != 0) {
    prefix = step.conversion == Conversion::kHex ? "0x" : "0X";
  }
  if (padding.precision == 0 && value == 0 && !(padding.alternate && step.conversion == Conversion::kOctal))
    digits = 0;

  std::size_t zeros = std::max(padding.precision, static_cast<int>(digits)) - digits;
  std::size_t spaces = padding.width - std::min<std::size_t>(padding.width, prefix.size() + zeros + digits);
  if (padding.zeros && !padding.left && padding.precision < 0) zeros += std::exchange(spaces, 0);
  if (!padding.left) out.fill(' ', spaces);
  out.put(prefix);
  out.fill('0', zeros);
  if (step.conversion <= Conversion::kUnsigned) {
    out.put_decimal(value, digits);
  } else if (step.conversion == Conversion::kOctal) {
    for (unsigned place = digits; place > 0; --place)
      out.put(static_cast<char>('0' + (value >> 3 * (place - 1) & 7)));
  } else if (digits > 0) {
    out.put_hex(value, digits, step.conversion == Conversion::kCapitalHex);
  }
  if (padding.left) out.fill(' ', spaces);
}

void PrintPlan::write(std::string_view payload, TextBuffer& out) const {
  for (const Step& step : steps_) {
    step.before.write(out);
    if (step.conversion == Conversion::kText) {
      step.text.write(payload, step.padding, out);
      continue;
    }
    std::uint64_t value = step.number.evaluate(payload);
    if (step.conversion == Conversion::kPointer) {
      value == 0 ? out.put("(nil)") : out.put_address(value);
    } else if (step.conversion > Conversion::kPointer) {
      const Symbol* symbol = context_.symbols.find(value);
      symbol == nullptr ? out.put_address(value) : out.put(symbol->name);
      if (symbol == nullptr || step.conversion == Conversion::kFunction) continue;
      out.put('+');
      out.put_address(value - symbol->address);
    } else if (step.conversion == Conversion::kSigned) {
      const std::int64_t extended = static_cast<std::int64_t>(value << step.spare_bits) >> step.spare_bits;
      step.padded ? write_padded_number(step, static_cast<std::uint64_t>(extended), out)
                  : out.put_signed(extended);
    } else {
      value = value << step.spare_bits >> step.spare_bits;
      if (step.padded) {
        write_padded_number(step, value, out);
      } else {
        step.conversion == Conversion::kHex ? out.put_hex(value) : out.put_decimal(value);
      }
    }
  }
  ending_.write(out);
}

}  // namespace tsync
