// JSON Lines and CSV: the same columns, a row for each event.
#include <array>

#include "common/base/text.h"
#include "common/clock/arithmetic.h"
#include "host/export/exports.h"
#include "host/export/field_values.h"
#include "host/format/json.h"
#include "host/timeline/own_clock.h"

namespace tsync {
namespace {

enum class Dialect { kJson, kCsv };

// A spreadsheet runs a cell that starts with one of these as a formula, even inside quotes.
std::string csv_cell(std::string_view text) {
  std::string cell = printable(text);
  const std::string_view start = trim(cell).substr(0, 1);
  if (start.find_first_of("=+-@") != std::string_view::npos) cell.insert(0, "'");
  if (cell.find_first_of("\",;") == std::string::npos) return cell;
  std::string quoted = "\"";
  for (const char c : cell) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

// In CSV, `fields` is a JSON object in one quoted cell, so its quotes are doubled.
template <Dialect kDialect>
struct Syntax {
  static constexpr bool kJson = kDialect == Dialect::kJson;
  static constexpr std::string_view kNull = kJson ? "null" : "";
  static constexpr std::string_view kQuote = kJson ? "\"" : "\"\"";

  static std::string key(std::string_view name) { return kJson ? fmt::format(",\"{}\":", name) : ","; }

  static std::string cell(std::string_view name, std::string_view text) {
    return key(name) + (text.empty() ? std::string(kNull) : kJson ? json_text(text) : csv_cell(text));
  }

  static std::string inner_string(std::string_view text) {
    std::string written;
    for (const char c : json_text(text)) written.append(c == '"' ? kQuote.size() : 1, c);
    return written;
  }
};

template <Dialect kDialect>
class ValueWriter {
 public:
  explicit ValueWriter(TextBuffer& out) : out_(out) {}

  void number(std::int64_t value) { next().put_signed(value); }
  void number(std::uint64_t value) { next().put_decimal(value); }
  void null() { next().put("null"); }

  void text(std::string_view value) {
    const auto needs_escape = [](char c) { return c == '"' || c == '\\'; };
    if (!is_plain(value) || std::any_of(value.begin(), value.end(), needs_escape))
      return next().put(Syntax<kDialect>::inner_string(value));
    next().put(Syntax<kDialect>::kQuote);
    out_.put(value);
    out_.put(Syntax<kDialect>::kQuote);
  }

  void begin_list() {
    out_.put('[');
    items_ = 0;
  }

  void end_list() {
    out_.put(']');
    items_ = kNoList;
  }

 private:
  static constexpr int kNoList = -1;

  TextBuffer& next() {
    if (items_ != kNoList && items_++ > 0) out_.put(',');
    return out_;
  }

  TextBuffer& out_;
  int items_ = kNoList;
};

template <Dialect kDialect>
class RowWriter {
  using Text = Syntax<kDialect>;

 public:
  struct Layout {
    explicit Layout(const Event& event)
        : names(Text::cell("system", event.format->system) + Text::cell("event", event.format->name) +
                Text::key("error_ns")),
          values(event) {
      for (std::size_t i = 0; i < values.size(); ++i)
        keys.emplace_back((i > 0 ? "," : "") + Text::inner_string(values.name(i)) + ":");
    }

    Literal names;
    FieldValues values;
    std::vector<Literal> keys;
  };

  RowWriter(const Recording& recording, const Veil& veil)
      : texts_(recording, veil),
        veil_(veil),
        first_(Timeline(recording).first_time().value_or(HostTime{})),
        wall_(*recording.machines()[0], OwnClock::Kind::kWall),
        ending_(Text::cell("hostname", recording.host() != nullptr && veil.shows_host()
                                           ? recording.host()->file().host_name()
                                           : "") +
                Text::key("wall_ns")) {}

  void write(const Batch& batch, const typename FormatTable<Layout>::Snapshot& layouts, TextBuffer& out) const {
    std::array<Task, 128> tasks;
    ValueWriter<kDialect> values(out);
    for (const Event& event : batch.events) {
      const Layout& layout = FormatTable<Layout>::find(layouts, event);
      Task& task = tasks[(static_cast<std::uint32_t>(event.pid()) * 13 + event.stream->index) % tasks.size()];
      if (task.stream != event.stream || task.pid != event.pid()) task = task_of(event);
      out.put(Text::kJson ? "{\"ts\":" : "");
      out.put_signed(event.ts.count);
      out.put(Text::kJson ? ",\"rel_ns\":" : ",");
      out.put_signed((event.ts - first_).count);
      out.put(task.before);
      layout.names.write(out);
      const auto error = event.error();
      put_optional(error ? std::optional(error->count) : std::nullopt, out);
      out.put(Text::kJson ? ",\"fields\":{" : ",\"{");
      for (std::size_t i = 0; i < layout.keys.size(); ++i) {
        layout.keys[i].write(out);
        layout.values.read(i, event, texts_, values);
      }
      out.put(Text::kJson ? "}" : "}\"");
      out.put(task.after);
      put_optional(event.stream->shares_timeline() ? wall_.reading_at(event.ts) : std::nullopt, out);
      out.put(Text::kJson ? "}\n" : "\n");
    }
  }

 private:
  // The columns that depend only on the stream and the task, on either side of `fields`.
  struct Task {
    const Stream* stream = nullptr;
    Pid pid{};
    std::string before;
    std::string after;
  };

  Task task_of(const Event& event) const {
    return {
        event.stream, event.pid(),
        Text::cell("machine", event.machine().name) + Text::key("cpu") + std::to_string(raw(event.cpu())) +
            Text::key("pid") + std::to_string(raw(event.pid())) +
            Text::cell("comm", veil_.comm(event.file(), event.pid())),
        Text::cell("vm", veil_.vm_of(event)) + Text::cell("instance", event.stream->buffer->name) + ending_};
  }

  static void put_optional(std::optional<std::int64_t> number, TextBuffer& out) {
    number ? out.put_signed(*number) : out.put(Text::kNull);
  }

  EventText texts_;
  Veil veil_;
  HostTime first_;
  OwnClock wall_;
  std::string ending_;
};

template <Dialect kDialect>
void write_rows(const Recording& recording, const Selection& selection, const File& output) {
  const RowWriter<kDialect> writer(recording, selection.veil(recording));
  FormatTable<typename RowWriter<kDialect>::Layout> layouts;
  Timeline timeline(recording, selection);
  render_in_parallel(timeline, output, [&](const Batch& batch) -> RenderJob {
    return [&writer, covered = layouts.cover(batch)](const Batch& events, TextBuffer& out) {
      writer.write(events, covered, out);
    };
  });
}

}  // namespace

void write_jsonl(const Recording& recording, const Selection& selection, const File& output) {
  write_rows<Dialect::kJson>(recording, selection, output);
}

void write_csv(const Recording& recording, const Selection& selection, const File& output) {
  output.write("ts,rel_ns,machine,cpu,pid,comm,system,event,error_ns,fields,vm,instance,hostname,wall_ns\n");
  write_rows<Dialect::kCsv>(recording, selection, output);
}

}  // namespace tsync
