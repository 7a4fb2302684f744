#pragma once

#include <unordered_map>

#include "host/export/event_text.h"
#include "host/export/perfetto_proto.h"

namespace tsync::perfetto {

// One machine's interned functions and call stacks. What is new is defined in `out`.
class SymbolTables {
 public:
  explicit SymbolTables(Origin origin) : origin_(origin) {}

  // Between batches: starts afresh if the tables have grown large.
  void limit(TextBuffer& out);
  std::uint64_t function(const MachineFile& file, std::uint64_t address, TextBuffer& out);
  void write_sample(const Event& stack, const EventText& texts, TextBuffer& out);

 private:
  std::uint64_t frame(std::string_view name, TextBuffer& out);

  Origin origin_;
  std::unordered_map<std::uint64_t, std::uint64_t> functions_;
  std::unordered_map<std::string, std::uint64_t> frames_;
  std::unordered_map<std::string, std::uint64_t> stacks_;  // by their records' bytes
  std::size_t bytes_ = 0;
};

}  // namespace tsync::perfetto
