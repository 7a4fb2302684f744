#include "host/export/perfetto_events.h"

namespace tsync::perfetto {
namespace {

constexpr std::uint32_t kPrint = 3;
constexpr std::uint32_t kWakeup = 17;
constexpr std::uint32_t kWaking = 20;
constexpr std::uint32_t kGeneric = 327;

struct Native {
  std::string_view event;
  std::uint32_t kind;
  std::array<std::string_view, 7> members;  // numbered from 1
};

constexpr auto kNatives = std::to_array<Native>({
    {"sched_switch",
     4,
     {"prev_comm", "prev_pid", "prev_prio", "prev_state", "next_comm", "next_pid", "next_prio"}},
    {"sched_wakeup", kWakeup, {"comm", "pid", "prio", "", "target_cpu"}},
    {"sched_waking", kWaking, {"comm", "pid", "prio", "", "target_cpu"}},
    {"cpu_frequency", 11, {"state", "cpu_id"}},
    {"cpu_idle", 13, {"state", "cpu_id"}},
    {"softirq_entry", 24, {"vec"}},
    {"softirq_exit", 25, {"vec"}},
    {"irq_handler_entry", 36, {"irq", "name"}},
    {"irq_handler_exit", 37, {"irq", "ret"}},
    {"funcgraph_entry", 437, {"depth", "func"}},
    {"funcgraph_exit", 438, {"", "depth", "func"}},
});

Literal encoded_name(const std::string& name) {
  TextBuffer bytes;
  Writer message(bytes);
  add_text(message, 1, name);
  return Literal(bytes.view());
}

// A generic field holds one number or one string, so a list becomes a string.
class GenericValue {
 public:
  GenericValue(const Literal& name, TextBuffer& out) : name_(name), out_(out) {}

  void number(std::int64_t value) {
    if (list_) return text(std::to_string(value));
    begin_field(protozero::length_of_varint(value)).add_int64(kSigned, value);
  }

  // Perfetto would show an address as a negative number.
  void number(std::uint64_t value) {
    if (value >> 63 == 0) return number(static_cast<std::int64_t>(value));
    std::array<char, 18> hex{'0', 'x'};
    std::to_chars(hex.data() + 2, hex.data() + hex.size(), value, 16);
    text({hex.data(), hex.size()});
  }

  void text(std::string_view value) {
    if (!list_) return write(value);
    list_->append(list_->empty() ? "" : ", ").append(value);
  }

  void null() { text(""); }
  void begin_list() { list_.emplace(); }
  void end_list() { write(*list_); }

 private:
  enum : std::uint32_t { kField = 2, kString = 3, kSigned = 4 };

  void write(std::string_view value) { is_plain(value) ? write_plain(value) : write_plain(printable(value)); }

  void write_plain(std::string_view value) {
    begin_field(protozero::length_of_varint(value.size()) + value.size())
        .add_string(kString, value.data(), value.size());
  }

  // A message whose size is given need not be moved once it is complete. protozero 1.7 fails an assertion on
  // the second such message of one parent, so the head is written here.
  Writer begin_field(std::size_t value_size) {
    protozero::add_varint_to_buffer(
        &out_, kField << 3 | static_cast<std::uint32_t>(protozero::pbf_wire_type::length_delimited));
    protozero::add_varint_to_buffer(&out_, name_.size() + 1 + value_size);
    name_.write(out_);
    return Writer(out_);
  }

  const Literal& name_;
  TextBuffer& out_;
  std::optional<std::string> list_;
};

}  // namespace

bool is_atrace(std::string_view marker) {
  const auto parts = split(trim(marker), "|");
  if (parts.size() < 2 || marker[1] != '|' || !parse_integer<std::uint32_t>(parts[1]) ||
      !is_plain(trim(marker)))
    return false;
  return (parts[0] == "B" && parts.size() == 3) || (parts[0] == "E" && parts.size() <= 3) ||
         (parts[0] == "C" && parts.size() == 4 && parse_integer<std::int64_t>(parts[3]));
}

EventLayout::EventLayout(const Event& sample) : values_(sample), name_(encoded_name(sample.format->name)) {
  const EventFormat& format = *sample.format;
  for (std::size_t i = 0; i < values_.size(); ++i) field_names_.push_back(encoded_name(values_.name(i)));
  if (format.system == "ftrace" && format.name == "print") marker_ = format.field("buf");
  const auto* native =
      std::find_if(kNatives.begin(), kNatives.end(), [&](auto& n) { return n.event == format.name; });
  if (native == kNatives.end()) return;
  for (std::uint32_t i = 0; i < native->members.size(); ++i) {
    const std::string_view name = native->members[i];
    if (name.empty()) continue;
    const Field* field = format.field(name);
    if (field == nullptr || (field->kind == Field::Kind::kText) != (name.ends_with("comm") || name == "name"))
      return;
    members_.push_back({i + 1, field});
  }
  kind_ = native->kind;
  graph_function_ = format.field("func");
}

// Flattened, so that the tags become constants.
[[gnu::flatten]] void EventLayout::write(const Event& event, const Context& context, Writer& bundle,
                                         TextBuffer& out) const {
  enum : std::uint32_t { kEvent = 2, kEventTime = 1, kEventPid = 2, kPrintText = 2 };
  Writer message(bundle, kEvent);
  message.add_int64(kEventTime, event.ts.count);
  message.add_uint32(kEventPid, static_cast<std::uint32_t>(event.pid()));
  if (marker_ != nullptr && is_atrace(marker_->text(event.payload())))
    return Writer(message, kPrint).add_string(kPrintText, std::string(marker_->text(event.payload())));
  if (kind_ == 0) return write_generic(event, context.texts, message, out);
  Writer native(message, kind_ == kWakeup && context.wakeups_alone ? kWaking : kind_);
  for (const auto& [number, field] : members_) {
    if (field->kind == Field::Kind::kText) {
      add_text(native, number, field->text(event.payload()));
    } else {
      native.add_int64(number, field == graph_function_ ? static_cast<std::int64_t>(context.function_id)
                                                        : field->integer(event.payload()));
    }
  }
}

void EventLayout::write_generic(const Event& event, const EventText& texts, Writer& message,
                                TextBuffer& out) const {
  const Writer generic(message, kGeneric);
  name_.write(out);
  for (std::size_t i = 0; i < field_names_.size(); ++i) {
    GenericValue value(field_names_[i], out);
    values_.read(i, event, texts, value);
  }
}

}  // namespace tsync::perfetto
