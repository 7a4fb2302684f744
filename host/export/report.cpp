#include "host/export/report.h"

#include "common/base/text.h"
#include "common/base/units.h"
#include "host/export/event_text.h"
#include "host/timeline/time_text.h"

namespace tsync {
namespace {

struct EventLabel {
  explicit EventLabel(const Event& event)
      : text(fmt::format(": {:21} ", printable(event.format->name) + ":")) {}
  Literal text;
};

// A newline in a guest's text must not start what looks like another machine's line. Ours never
// start with white space, so a continued line always does.
std::string defused(std::string_view text) {
  std::string safe;
  for (const char c : printable(text, "\n\t")) {
    if (safe.ends_with('\n') && c != ' ' && c != '\t' && c != '\n') safe += '\t';
    safe += c;
  }
  return safe;
}

class LineWriter {
 public:
  LineWriter(const Recording& recording, const Veil& veil, const ReportStyle& style)
      : text_(recording, veil), veil_(veil), style_(style) {
    for (const auto& machine : recording.machines())
      name_width_ = std::max(name_width_, veil.shows(machine->name) ? machine->name.size() + 2 : 0);
  }

  void write(const Batch& batch, const FormatTable<EventLabel>::Snapshot& labels, TextBuffer& out) const {
    Starts starts;
    for (const Event& event : batch.events) {
      const Start& start = start_of(event, starts);
      out.put_overrunning(start.text.data(), std::min(start.size, TextBuffer::kOverrun));
      if (start.size > TextBuffer::kOverrun)
        out.put_overrunning(start.text.data() + TextBuffer::kOverrun, start.size - TextBuffer::kOverrun);
      write_flags(event, out);
      write_time(event.ts, start.in_nanoseconds, out);
      FormatTable<EventLabel>::find(labels, event).text.write(out);
      write_body(event, out);
      out.put('\n');
    }
  }

 private:
  // All of a line up to its flags, which depends only on the stream and the task.
  struct Start {
    const Stream* stream = nullptr;
    Pid pid{};
    bool in_nanoseconds = false;
    std::size_t size = 0;
    std::string text;
  };
  using Starts = std::array<Start, 128>;

  const Start& start_of(const Event& event, Starts& starts) const {
    const Pid pid = event.pid();
    Start& start = starts[(static_cast<std::uint32_t>(pid) * 13 + event.stream->index) % starts.size()];
    if (start.stream == event.stream && start.pid == pid) return start;
    const Machine& machine = event.machine();
    std::size_t instance_width = 0;
    for (const TraceBuffer& buffer : event.file().trace().buffers()) {
      if (!buffer.name.empty()) instance_width = std::max(instance_width, buffer.name.size() + 2);
    }
    const std::string& instance = event.stream->buffer->name;
    const std::string comm = printable(veil_.comm(event.file(), pid));
    std::string text =
        fmt::format("{:{}}{:>{}}{:{}}{}-{:<5} [{:03}] ", machine.name + ":", name_width_,
                    instance.empty() ? "" : printable(instance) + ": ", instance_width, "",
                    16 - std::min<std::size_t>(comm.size(), 16), comm, raw(pid), raw(event.cpu()));
    const std::size_t size = text.size();
    text.resize(size + TextBuffer::kOverrun);
    return start = {event.stream, pid, event.stream->timebase->unit().is_nanosecond(), size, std::move(text)};
  }

  static void write_flags(const Event& event, TextBuffer& out) {
    const auto flags = static_cast<unsigned char>(event.data[2]);
    const auto depth = static_cast<unsigned char>(event.data[3]);
    constexpr const char* kDepths = ".123456789abcdef";
    const std::array<char, 5> text = {".dXd"[flags & 3], ".N"[flags >> 2 & 1], ".hsH"[flags >> 3 & 3],
                                      kDepths[depth & 15], kDepths[depth >> 4]};
    out.put({text.data(), text.size()});
  }

  static void write_time(HostTime ts, bool in_nanoseconds, TextBuffer& out) {
    if (ts.count < 0) return out.put(fmt::format(" {:>15}", format_time(ts, TimeUnit(in_nanoseconds))));
    const auto time = static_cast<std::uint64_t>(ts.count);
    const std::uint64_t whole = in_nanoseconds ? time / kNsPerSecond : time;
    const unsigned digits = TextBuffer::decimal_digits(whole);
    out.fill(' ', in_nanoseconds ? 6 - std::min(digits, 5U) : 12 - std::min(digits, 12U));
    out.put_decimal(whole, digits);
    if (!in_nanoseconds) return;
    out.put('.');
    out.put_decimal(time % kNsPerSecond, 9);
  }

  void write_body(const Event& event, TextBuffer& out) const {
    const std::size_t from = out.size();
    text_.write(event, out);
    if (out.size() > from && out.view().back() == '\n') out.truncate(out.size() - 1);
    if (const Symbol* function = style_.guest_functions ? text_.guest_function(event) : nullptr) {
      out.put(" in ");
      out.put(function->name);
    }
    if (const std::string_view body = out.view().substr(from); !is_plain(body) && !is_plain_lines(body)) {
      const std::string safe = defused(body);
      out.truncate(from);
      out.put(safe);
    }
    if (!style_.bounds || !event.of_guest()) return;
    const auto error = event.error();
    out.put(" [±");
    error ? out.put_signed(error->count) : out.put('?');
    out.put(']');
  }

  // As stacks are.
  static bool is_plain_lines(std::string_view body) {
    if (!body.starts_with('\t')) return false;
    for (std::size_t at = 0; at < body.size();) {
      const std::size_t end = std::min(body.find('\n', at), body.size());
      if (body[at] != '\t' || !is_plain(body.substr(at + 1, end - at - 1))) return false;
      at = end + 1;
    }
    return true;
  }

  EventText text_;
  Veil veil_;
  ReportStyle style_;
  std::size_t name_width_ = 0;
};

}  // namespace

void write_report(const Recording& recording, const Selection& selection, const ReportStyle& style,
                  const File& output) {
  const LineWriter writer(recording, selection.veil(recording), style);
  FormatTable<EventLabel> labels;
  Timeline timeline(recording, selection);
  render_in_parallel(timeline, output, [&](const Batch& batch) -> RenderJob {
    return [&writer, covered = labels.cover(batch)](const Batch& events, TextBuffer& out) {
      writer.write(events, covered, out);
    };
  });
}

}  // namespace tsync
