#include "host/export/field_values.h"

#include <set>

#include "common/base/text.h"

namespace tsync {
namespace {

TextBuffer& scratch() {
  thread_local TextBuffer buffer;
  buffer.truncate(0);
  return buffer;
}

bool is_packed_message(const EventFormat& format) {
  return format.printer && format.system == "ftrace" && (format.name == "bprint" || format.name == "bputs");
}

}  // namespace

FieldValues::Style FieldValues::style_of(const EventFormat& format, const Field& field) {
  constexpr std::array kFunctions = {"ip", "parent_ip", "func"};
  if (format.kind == EventFormat::Kind::kMissed) return Style::kLossCount;
  if (is_stack(format) && field.name == "caller") return Style::kFrames;
  if (field.kind == Field::Kind::kText) return Style::kText;
  if (field.kind == Field::Kind::kArray) return Style::kArray;
  if (format.system == "ftrace" && contains(kFunctions, field.name)) return Style::kFunction;
  return field.is_signed ? Style::kSigned : Style::kUnsigned;
}

FieldValues::FieldValues(const Event& sample) {
  const EventFormat& format = *sample.format;
  std::set<std::string> names;
  const auto add = [&](const std::string& name, Style style, const Field* field) {
    if (names.insert(name).second) entries_.push_back({name, style, field});
  };
  for (const Field& field : format.fields) {
    if (!is_packed_message(format) || field.name == "ip") add(field.name, style_of(format, field), &field);
  }
  if (is_packed_message(format)) add("buf", Style::kMessage, nullptr);
  if (format.name == "kvm_exit") add("guest_function", Style::kGuestFunction, nullptr);
}

std::string_view FieldValues::spell(const Entry& entry, const Event& event, const EventText& texts) {
  if (entry.style == Style::kGuestFunction) {
    const Symbol* function = texts.guest_function(event);
    return function != nullptr ? function->name : std::string_view();
  }
  TextBuffer& out = scratch();
  if (entry.style == Style::kFunction) {
    write_kernel_function(event.file(), entry.field->bits(event.payload()), out);
    return out.view();
  }
  texts.write(event, out);  // "function: message"
  const std::size_t colon = out.view().find(": ");
  return out.view().substr(colon == std::string_view::npos ? 0 : colon + 2);
}

std::string_view FieldValues::spell_frame(const Event& stack, std::uint64_t address, const EventText& texts) {
  TextBuffer& out = scratch();
  texts.write_frame(stack, address, out);
  return out.view();
}

}  // namespace tsync
