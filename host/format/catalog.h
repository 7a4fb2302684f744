#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "common/tracedat/header.h"
#include "host/format/field.h"
#include "host/format/symbols.h"
#include "host/format/text_buffer.h"

namespace tsync {

struct EventFormat {
  enum class Kind : std::uint8_t { kOrdinary, kKernelStack, kUserStack, kMissed, kUnknown };
  struct Printer;

  std::size_t index = 0;  // counts from 0 within its catalog, for tables of what to do with each
  Kind kind = Kind::kOrdinary;
  std::string system;
  std::string name;
  std::vector<Field> fields;  // without the common ones
  std::shared_ptr<const Printer> printer;

  const Field* field(std::string_view field_name) const;
};

enum class FormatParsing : std::uint8_t {
  kHere,     // for a process that is confined already
  kInChild,  // a confined child tells the fields; events are then written as plain fields
};

// One file's event formats. Each is parsed, by libtraceevent, when it is first asked for.
// Look-ups belong to one thread; the formats and the writing are safe from any.
class Catalog {
 public:
  Catalog(const TraceHeader& header, const Symbols& symbols, std::string file_name,
          FormatParsing parsing = FormatParsing::kHere);
  ~Catalog();

  // Always a format: an id that the file does not describe gets one of kind kUnknown.
  const EventFormat& by_id(std::uint16_t id) {
    return id < by_id_.size() && by_id_[id] != nullptr ? *by_id_[id] : load(id);
  }
  const EventFormat* by_name(std::string_view name);
  std::optional<std::uint16_t> id_of(std::string_view name) const;
  // Of the entries that stand for lost events. Their payload is the common fields and an s64 count.
  const EventFormat& missed() const { return *formats_.front(); }
  // "system:name" of every format in the file.
  std::vector<std::string> names() const;

  // The event's text, unescaped.
  void write(const EventFormat& format, std::string_view payload, TextBuffer& out) const;
  // The same from libtraceevent alone, which is what write() must equal.
  void write_with_library(const EventFormat& format, std::string_view payload, TextBuffer& out) const;
  static bool has_plan(const EventFormat& format);
  static bool library_can_print(const EventFormat& format, std::string_view payload);

 private:
  struct State;

  const EventFormat& load(std::uint16_t id);

  std::unique_ptr<State> state_;
  std::vector<std::unique_ptr<EventFormat>> formats_;
  std::vector<const EventFormat*> by_id_;
};

}  // namespace tsync
