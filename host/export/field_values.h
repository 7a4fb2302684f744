#pragma once

#include <string>
#include <vector>

#include "host/export/event_text.h"
#include "host/timeline/stacks.h"

namespace tsync {

// One format's fields as analysts get them: typed, with functions, frames and messages spelt out.
class FieldValues {
 public:
  explicit FieldValues(const Event& sample);

  std::size_t size() const { return entries_.size(); }
  const std::string& name(std::size_t index) const { return entries_[index].name; }

  // Calls one of the sink's number(int64_t), number(uint64_t), text(string_view) and null(); or, for
  // a list, begin_list(), one of those for each item, and end_list().
  template <class Sink>
  void read(std::size_t index, const Event& event, const EventText& texts, Sink& sink) const {
    const Entry& entry = entries_[index];
    if (entry.style == Style::kSigned) return sink.number(entry.field->integer(event.payload()));
    if (entry.style == Style::kUnsigned) return sink.number(entry.field->bits(event.payload()));
    if (entry.style == Style::kText) return sink.text(entry.field->text(event.payload()));
    read_rare(entry, event, texts, sink);
  }

 private:
  enum class Style : std::uint8_t {
    kSigned,
    kUnsigned,
    kText,
    kArray,
    kFrames,
    kLossCount,
    kFunction,
    kGuestFunction,
    kMessage
  };

  struct Entry {
    std::string name;
    Style style;
    const Field* field;
  };

  static Style style_of(const EventFormat& format, const Field& field);
  // Valid until this thread's next call.
  static std::string_view spell(const Entry& entry, const Event& event, const EventText& texts);
  static std::string_view spell_frame(const Event& stack, std::uint64_t address, const EventText& texts);

  template <class Sink>
  static void read_rare(const Entry& entry, const Event& event, const EventText& texts, Sink& sink) {
    if (entry.style == Style::kArray) {
      sink.begin_list();
      for (std::size_t i = 0, count = entry.field->element_count(event.payload()); i < count; ++i) {
        const std::int64_t item = entry.field->element(event.payload(), i);
        entry.field->is_signed ? sink.number(item) : sink.number(static_cast<std::uint64_t>(item));
      }
      sink.end_list();
    } else if (entry.style == Style::kFrames) {
      thread_local std::vector<std::uint64_t> addresses;
      stack_addresses(event, addresses);
      sink.begin_list();
      for (const std::uint64_t address : addresses) sink.text(spell_frame(event, address, texts));
      sink.end_list();
    } else if (entry.style == Style::kLossCount) {
      const std::int64_t count = entry.field->integer(event.payload());
      count == kUncountedLoss ? sink.null() : sink.number(count);
    } else {
      const std::string_view text = spell(entry, event, texts);
      text.empty() ? sink.null() : sink.text(text);
    }
  }

  std::vector<Entry> entries_;
};

}  // namespace tsync
