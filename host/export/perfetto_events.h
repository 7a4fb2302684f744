#pragma once

#include "host/export/field_values.h"
#include "host/export/perfetto_proto.h"

namespace tsync::perfetto {

// How one format's events become FtraceEvent messages: as Perfetto's own kind, or as generic ones.
class EventLayout {
 public:
  explicit EventLayout(const Event& sample);

  // The field with a function graph's address, which must be interned; else null.
  const Field* graph_function() const { return graph_function_; }
  // The field with a marker's text; else null.
  const Field* marker() const { return marker_; }

  struct Context {
    const EventText& texts;
    std::uint64_t function_id;  // graph_function(), interned
    bool wakeups_alone;         // the machine has no sched_waking, without which Perfetto shows no waits
  };

  void write(const Event& event, const Context& context, Writer& bundle, TextBuffer& out) const;

 private:
  struct Member {
    std::uint32_t number;
    const Field* field;
  };

  void write_generic(const Event& event, const EventText& texts, Writer& message, TextBuffer& out) const;

  std::uint32_t kind_ = 0;  // its field of FtraceEvent; 0 for generic
  std::vector<Member> members_;
  const Field* graph_function_ = nullptr;
  const Field* marker_ = nullptr;
  FieldValues values_;
  Literal name_;                      // encoded
  std::vector<Literal> field_names_;  // encoded
};

// Android's markers, from which Perfetto makes slices and counters. It counts any other text as an error.
bool is_atrace(std::string_view marker);

}  // namespace tsync::perfetto
