#include "common/ftrace/top_buffer.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <map>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/ftrace/instance.h"

namespace tsync::top_buffer {
namespace {

constexpr std::string_view kMarkerLabel = "tracing_mark_write: ";
constexpr std::string_view kWrittenBack = "(kept by tsync) ";
constexpr std::size_t kLongestMarker = 960;  // older kernels cut one at 1,024
constexpr std::size_t kMostMarkerBytes = 256 << 10;
constexpr std::array<std::string_view, 4> kLists = {"set_event", "set_event_pid", "set_ftrace_pid",
                                                    "set_ftrace_filter"};

std::string top(const std::string& file) { return require_tracefs() + "/" + file; }

// Out of "[local] global" or "7 (expanded: 1408)", the value that can be written back.
std::string setting(const std::string& path) {
  const std::string text = read_file(path).value_or("");
  const auto words = split(std::string_view(text).substr(text.find_first_of("[:") + 1), " ])\n");
  return words.empty() ? "" : std::string(words[0]);
}

// Tells whether a file still says what it did.
std::string fingerprint(const std::string& file) {
  return std::to_string(std::hash<std::string>()(read_file(top(file)).value_or("")));
}

// Kernels differ in which of these files they have, and one that fails must not keep back the rest.
bool put(const std::string& path, std::string_view text, int flags = O_TRUNC) {
  const File file(open(path.c_str(), O_WRONLY | O_CLOEXEC | flags), path);
  return file && (text.empty() || write(file.descriptor(), text.data(), text.size()) >= 0);
}

std::vector<std::string> event_folders() {
  std::vector<std::string> folders = {top("events/ftrace/print")};
  const std::string events = read_file(top("available_events")).value_or("");
  for (const auto line : split(events, "\n")) {
    const auto colon = line.find(':');
    folders.push_back(top(fmt::format("events/{}/{}", line.substr(0, colon), line.substr(colon + 1))));
  }
  return folders;
}

std::vector<std::string> filters_in_use() {
  std::vector<std::string> files;
  for (const std::string& folder : event_folders()) {
    if (read_file(folder + "/filter").value_or("none\n") != "none\n") files.push_back(folder + "/filter");
  }
  return files;
}

bool lists_anything(const std::string& file, std::string_view except = "no pid") {
  const std::string text = read_file(top(file)).value_or("");
  for (const auto line : split(text, "\n")) {
    if (!line.starts_with('#') && line.find(except) == std::string_view::npos) return true;
  }
  return false;
}

// A marker can be written only as a new one, so its text takes its first task and time along.
std::vector<std::string> waiting_markers() {
  std::vector<std::string> markers;
  const std::string text = read_file(top("trace")).value_or("");
  for (std::string_view line : split(text, "\n")) {
    if (line.starts_with('#')) continue;
    const std::size_t earlier = line.find(kWrittenBack);
    line = earlier == std::string_view::npos ? trim(line) : line.substr(earlier + kWrittenBack.size());
    for (std::size_t at = 0; at < line.size(); at += kLongestMarker)
      markers.emplace_back(line.substr(at, kLongestMarker));
  }
  return markers;
}

struct Change {
  std::string before;
  std::string after;  // its fingerprint; empty if the borrower died on the way
};

struct Notes {
  std::map<std::string, Change> changes;
  std::vector<std::string> markers;
};

Notes read_notes(const std::string& receipt_folder) {
  Notes notes;
  const std::string text = read_file(receipt_folder + "/trace").value_or("");
  for (std::string_view line : split(text, "\n")) {
    const std::size_t label = line.find(kMarkerLabel);
    if (label == std::string_view::npos) continue;
    line.remove_prefix(label + kMarkerLabel.size());
    const auto words = split(line, " ");
    if (words.size() < 2) continue;
    const std::string value(words.size() > 2 ? words[2] : "");
    if (words[0] == "marker") notes.markers.emplace_back(line.substr(words[0].size() + 1));
    if (words[0] == "before") notes.changes.try_emplace(std::string(words[1]), Change{value});
    if (words[0] == "after") notes.changes[std::string(words[1])].after = value;
  }
  return notes;
}

bool is_ours(const std::string& file, const Change& change) {
  return change.after.empty() || change.after == fingerprint(file);
}

}  // namespace

void require_idle() {
  const auto refuse = [](const std::string& why) {
    fail("--markers needs the top trace buffer, but {}; end that tracer, or run: trace-cmd reset", why);
  };
  if (setting(top("current_tracer")) != "nop") refuse("its current_tracer is set");
  for (const std::string_view name : kLists) {
    const std::string list(name);
    if (lists_anything(list)) refuse("its " + list + " is not empty");
  }
  if (lists_anything("events/ftrace/print/trigger")) refuse("its markers have a trigger");
  if (const auto filters = filters_in_use(); !filters.empty()) refuse(filters[0] + " is set");
  if (lists_anything("trace", kMarkerLabel)) refuse("it holds events that may be wanted");
}

Receipt::Receipt(const std::string& instance_folder) {
  // A new instance copies the top one's options, some of which would hide or garble the notes.
  for (const char* option : {"markers", "noraw", "nohex", "nobin", "nofields", "noprintk-msg-only",
                             "nosym-offset", "nosym-addr", "nostacktrace", "nouserstacktrace"})
    put(instance_folder + "/trace_options", option, 0);
  put(instance_folder + "/trace_clock", "counter");
  notes_ = File::open(instance_folder + "/trace_marker", O_WRONLY);
  note("before", "tracing_on " + setting(top("tracing_on")));
}

void Receipt::note(std::string_view kind, std::string_view text) const {
  notes_.write(fmt::format("{} {}\n", kind, text));
}

void Receipt::keep_markers() const {
  const std::vector<std::string> markers = waiting_markers();
  std::size_t bytes = 0;
  for (const std::string& marker : markers) bytes += marker.size();
  const auto room = parse_integer<std::size_t>(setting(top("buffer_size_kb"))).value_or(0) * 1024 / 2;
  if (bytes > std::min(room, kMostMarkerBytes)) {
    fail(
        "--markers needs the top trace buffer, which holds more markers than can be put back; save them from "
        "{0}, "
        "then run: echo >{0}",
        top("trace"));
  }
  for (const std::string& marker : markers) note("marker", marker);
}

bool Receipt::note_change(const std::string& file, const std::function<bool()>& change) const {
  note("before", file + " " + setting(top(file)));
  const bool done = change();
  const int error = errno;
  note("after", file + " " + fingerprint(file));
  errno = error;
  return done;
}

bool give_back(const std::string& receipt_folder) {
  Notes notes = read_notes(receipt_folder);
  if (rmdir(receipt_folder.c_str()) != 0) return false;
  const std::string was_on = notes.changes["tracing_on"].before;
  notes.changes.erase("tracing_on");
  std::vector<std::pair<std::string, std::string>> settings;
  for (const auto& [file, change] : notes.changes) {  // in order, so the tracer goes before its filter
    if (file.ends_with("/trigger")) {
      put(top(file), "!stacktrace", O_APPEND);
    } else if (!is_ours(file, change)) {
      continue;
    } else if (file.starts_with("events/")) {
      put(top(file), "0");
    } else if (contains(kLists, file)) {
      put(top(file), {});
    } else if (file == "trace_clock" || file == "buffer_size_kb") {
      settings.emplace_back(file, change.before);
    } else {
      put(top(file), change.before);
    }
  }

  // Either of those settings would empty the buffer under a tracer that someone has started meanwhile.
  const bool in_use = setting(top("current_tracer")) != "nop" || lists_anything("set_event");
  for (const auto& [file, value] : settings) {
    if (setting(top(file)) == value) continue;
    in_use ? log::warn(fmt::format("another tracer now uses the top buffer, so its {} was not put back to {}",
                                   file, value))
           : void(put(top(file), value));
  }
  // An unused buffer has two pages, until its size is written.
  if (!notes.markers.empty() && !in_use) put(top("buffer_size_kb"), setting(top("buffer_size_kb")));
  if (!notes.markers.empty() || in_use) put(top("tracing_on"), "1");
  for (const std::string& marker : notes.markers)
    put(top("trace_marker"), std::string(kWrittenBack) + marker, 0);
  if (!in_use && !was_on.empty()) put(top("tracing_on"), was_on);
  return true;
}

}  // namespace tsync::top_buffer
