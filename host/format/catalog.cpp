#include "host/format/catalog.h"

#include <map>
#include <mutex>
#include <optional>

#include "common/base/codec.h"
#include "common/base/confine.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "host/format/library_guard.h"
#include "host/format/print_plan.h"

namespace tsync {
namespace {

constexpr std::size_t kMostWarnings = 20;
constexpr std::size_t kMostCrashes = 16;
constexpr std::size_t kLongestName = 128;

// libtraceevent parses through global variables, and even its look-ups write to the handle.
std::mutex library_mutex;

std::string_view line_after(std::string_view text, std::string_view key) {
  const auto at = text.find(key);
  if (at == std::string_view::npos) return {};
  text.remove_prefix(at + key.size());
  return trim(text.substr(0, text.find('\n')));
}

char* resolve_symbol(void* symbols, unsigned long long* address, char** module) {
  const Symbol* symbol = static_cast<const Symbols*>(symbols)->find(*address);
  if (symbol == nullptr) return nullptr;
  *address = symbol->address;
  *module = nullptr;
  return const_cast<char*>(symbol->name.data());
}

std::string without_print_format(const std::string& text) {
  return text.substr(0, text.find("print fmt:")) + "print fmt: \"\"\n";
}

struct FieldList {
  std::vector<Field> all;

  static void fields(auto& self, auto&& field) { field(1, self.all); }
};

FieldList fields_of(const tep_event* event, bool big_endian) {
  FieldList list;
  for (auto* field = event != nullptr ? event->format.fields : nullptr; field != nullptr; field = field->next)
    list.all.push_back(field_of(*field, big_endian));
  return list;
}

void write_fields(const EventFormat& format, std::string_view payload, TextBuffer& out) {
  for (const Field& field : format.fields) {
    if (&field != format.fields.data()) out.put(' ');
    out.put(field.name);
    out.put('=');
    if (field.kind == Field::Kind::kText) {
      out.put(field.text(payload));
    } else if (field.kind == Field::Kind::kArray) {
      for (const char byte : field.bytes(payload)) out.put_hex(static_cast<unsigned char>(byte), 2);
    } else if (field.is_pointer) {
      out.put_address(field.bits(payload));
    } else {
      field.is_signed ? out.put_signed(field.integer(payload)) : out.put_decimal(field.bits(payload));
    }
  }
}

}  // namespace

struct EventFormat::Printer {
  tep_event* event = nullptr;
  std::optional<PrintPlan> plan;
  std::optional<RecordGuard> guard;
};

const Field* EventFormat::field(std::string_view field_name) const {
  const auto found =
      std::find_if(fields.begin(), fields.end(), [&](const Field& f) { return f.name == field_name; });
  return found == fields.end() ? nullptr : &*found;
}

struct Catalog::State {
  struct Source {
    const EventFormatText* text;
    std::string_view name;
  };

  PrintContext context;
  std::string file_name;
  FormatParsing parsing;
  std::unique_ptr<tep_handle, decltype(&tep_free)> library{tep_alloc(), tep_free};
  std::map<std::uint16_t, Source> sources;
  std::string record_space;
  std::size_t warnings = 0;
  std::size_t crashes = 0;

  void warn(const std::string& message) {
    if (warnings++ < kMostWarnings) log::warn(file_name + ": " + message);
  }

  // Lines of printk_formats: 0xffffffff81234567 : "text"
  void read_kernel_strings(std::string_view lines) {
    for (const std::string_view line : split(lines, "\n")) {
      const auto colon = line.find(" : \"");
      if (colon == std::string_view::npos || !line.starts_with("0x") || line.size() < colon + 5) continue;
      const auto address = parse_integer<std::uint64_t>(line.substr(2, colon - 2), 16);
      if (!address) continue;
      std::string_view text = line.substr(colon + 4, line.size() - colon - 5);
      if (text.ends_with("\\n")) text.remove_suffix(2);
      if (!context.kernel_strings.emplace(*address, text).second) continue;
      // It looks at the two characters before the closing quote, whether they exist or not.
      if (text.size() >= 2)
        tep_register_print_string(library.get(), std::string(line.substr(colon + 3)).c_str(), *address);
    }
  }

  // Null if not even the fields can be parsed.
  tep_event* parse(const std::string& text, const std::string& system) {
    tep_event* event = nullptr;
    const auto attempt = [&] {
      if (tep_parse_format(library.get(), &event, text.data(), text.size(), system.c_str()) != 0)
        event = nullptr;
    };
    // Malformed text can crash its parser, so a copy of this process goes first.
    if (crashes >= kMostCrashes || !survives(attempt)) {
      ++crashes;
      return nullptr;
    }
    attempt();
    return event;
  }

  void describe_in_child(EventFormat& format, const EventFormatText& source) {
    constexpr std::size_t kLongestAnswer = 1 << 20;
    const std::string text = without_print_format(source.text);
    const auto work = [&] {
      tep_event* event = nullptr;
      if (tep_parse_format(library.get(), &event, text.data(), text.size(), source.system.c_str()) != 0)
        fail("libtraceevent cannot parse it");
      return codec::encode(fields_of(event, context.big_endian));
    };
    try {
      if (const auto objection = objection_to_format(text); !objection.empty()) fail("{}", objection);
      if (crashes >= kMostCrashes) fail("too many of this file's formats are malformed");
      format.fields =
          codec::decode<FieldList>(ask_confined(work, {.longest_answer = kLongestAnswer, .cpu_seconds = 2}))
              .all;
      for (Field& field : format.fields) field.make_safe();
    } catch (const Error& error) {
      ++crashes;
      warn(fmt::format("{} is given without fields: {}", format.name, error.what()));
    }
  }

  void describe(EventFormat& format, const EventFormatText& source) {
    if (parsing == FormatParsing::kInChild) return describe_in_child(format, source);
    const std::lock_guard lock(library_mutex);
    std::string_view objection = objection_to_format(source.text);
    tep_event* event = objection.empty() ? parse(source.text, source.system) : nullptr;
    if (event == nullptr) {  // its fields may still be sound
      const std::string fields_only = without_print_format(source.text);
      if (objection_to_format(fields_only).empty()) event = parse(fields_only, source.system);
      if (objection.empty()) objection = "libtraceevent cannot parse it";
    }
    if (event != nullptr && (event->flags & TEP_EVENT_FL_FAILED) != 0)
      objection = "libtraceevent cannot parse it";
    format.fields = fields_of(event, context.big_endian).all;
    if (!objection.empty()) {
      return warn(
          fmt::format("{} is shown as plain fields, not by its print format: {}", format.name, objection));
    }
    auto printer = std::make_shared<EventFormat::Printer>();
    printer->event = event;
    printer->guard.emplace(*event, context);
    try {
      printer->plan.emplace(*event, context);
    } catch (const NotCovered&) {
      log::debug(format.name + " is printed by libtraceevent");
    }
    format.printer = std::move(printer);
  }
};

Catalog::Catalog(const TraceHeader& header, const Symbols& symbols, std::string file_name,
                 FormatParsing parsing)
    : state_(new State{
          {symbols, {}, header.layout.long_size, header.layout.big_endian}, std::move(file_name), parsing}) {
  tep_handle* library = state_->library.get();
  tep_set_long_size(library, static_cast<int>(header.layout.long_size));
  tep_set_file_bigendian(library, header.layout.big_endian ? TEP_BIG_ENDIAN : TEP_LITTLE_ENDIAN);
  // A process that forks children to parse must never hold the lock that they take.
  if (parsing == FormatParsing::kHere) {
    const std::lock_guard lock(library_mutex);
    tep_set_loglevel(TEP_LOG_NONE);
    tep_set_function_resolver(library, resolve_symbol, const_cast<Symbols*>(&symbols));
    state_->read_kernel_strings(header.printk);
  }
  for (const EventFormatText& format : header.formats) {
    if (const auto id = parse_integer<std::uint16_t>(line_after(format.text, "\nID:"))) {
      state_->sources.try_emplace(
          *id, State::Source{&format, line_after(format.text, "name:").substr(0, kLongestName)});
    }
  }
  const Field count{.offset = kCommonFieldsSize,
                    .size = 8,
                    .is_signed = true,
                    .big_endian = header.layout.big_endian,
                    .name = "count"};
  formats_.push_back(std::make_unique<EventFormat>(EventFormat{
      .kind = EventFormat::Kind::kMissed, .system = "ftrace", .name = "missed_events", .fields = {count}}));
}

Catalog::~Catalog() = default;

const EventFormat& Catalog::load(std::uint16_t id) {
  auto format = std::make_unique<EventFormat>();
  format->index = formats_.size();
  if (const auto found = state_->sources.find(id); found != state_->sources.end()) {
    format->system = found->second.text->system.substr(0, kLongestName);
    format->name = found->second.name;
    state_->describe(*format, *found->second.text);
    if (format->system == "ftrace" && format->field("caller") != nullptr) {
      format->kind =
          format->name == "user_stack" ? EventFormat::Kind::kUserStack : EventFormat::Kind::kKernelStack;
    }
  } else {
    format->kind = EventFormat::Kind::kUnknown;
    format->system = "unknown";
    format->name = fmt::format("unknown_{}", id);
    format->fields = {{.offset = kCommonFieldsSize, .kind = Field::Kind::kArray, .name = "data"}};
    state_->warn(fmt::format("event {} has no format in the file, so it is shown as bytes", id));
  }
  by_id_.resize(std::max<std::size_t>(by_id_.size(), id + 1));
  by_id_[id] = formats_.emplace_back(std::move(format)).get();
  return *by_id_[id];
}

std::optional<std::uint16_t> Catalog::id_of(std::string_view name) const {
  for (const auto& [id, source] : state_->sources) {
    if (source.name == name) return id;
  }
  return std::nullopt;
}

const EventFormat* Catalog::by_name(std::string_view name) {
  const auto id = id_of(name);
  return id ? &by_id(*id) : nullptr;
}

std::vector<std::string> Catalog::names() const {
  std::vector<std::string> names = {"ftrace:missed_events"};
  for (const auto& [id, source] : state_->sources)
    names.push_back(fmt::format("{}:{}", source.text->system, source.name));
  return names;
}

bool Catalog::library_can_print(const EventFormat& format, std::string_view payload) {
  return format.printer && format.printer->guard->admits(payload);
}

bool Catalog::has_plan(const EventFormat& format) { return format.printer && format.printer->plan; }

void Catalog::write(const EventFormat& format, std::string_view payload, TextBuffer& out) const {
  if (has_plan(format)) return format.printer->plan->write(payload, out);
  if (format.kind != EventFormat::Kind::kMissed) return write_with_library(format, payload, out);
  const std::int64_t count = format.fields[0].integer(payload);
  out.put("missed_events=");
  count == kUncountedLoss ? out.put("UNKNOWN") : out.put_signed(count);
}

void Catalog::write_with_library(const EventFormat& format, std::string_view payload, TextBuffer& out) const {
  if (!library_can_print(format, payload)) return write_fields(format, payload, out);
  const std::lock_guard lock(library_mutex);
  std::string& space = state_->record_space;
  space.resize(RecordGuard::kSpace);
  std::copy(payload.begin(), payload.end(), space.begin());
  tep_record record{};
  record.data = space.data();
  record.size = static_cast<int>(payload.size());
  trace_seq text;
  trace_seq_init(&text);
  tep_print_event(state_->library.get(), &text, &record, "%s", TEP_PRINT_INFO);
  out.put({text.buffer, text.len});
  trace_seq_destroy(&text);
  std::fill_n(space.begin(), payload.size(), '\0');
}

}  // namespace tsync
