#include "common/ftrace/top_buffer.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>

#include "common/base/text.h"
#include "common/ftrace/instance.h"

namespace tsync::top_buffer {
namespace {

constexpr std::array kSettings = {"trace_clock",       "buffer_size_kb",     "buffer_percent",
                                  "tracing_cpumask",   "options/stacktrace", "options/userstacktrace",
                                  "options/overwrite", "tracing_on"};
constexpr std::array kLists = {"set_event", "set_event_pid", "set_ftrace_pid", "set_ftrace_filter"};

std::string top(const std::string& file) { return require_tracefs() + "/" + file; }

// Out of "[local] global" or "7 (expanded: 1408)", the value that can be written back.
std::string setting(const std::string& path) {
  const std::string text = read_file(path).value_or("");
  const auto words = split(std::string_view(text).substr(text.find_first_of("[:") + 1), " ])\n");
  return words.empty() ? "" : std::string(words[0]);
}

// Kernels differ in which of these files they have, and one that fails must not keep back the rest.
bool put(const std::string& path, std::string_view text, int flags = O_TRUNC) {
  const File file(open(path.c_str(), O_WRONLY | O_CLOEXEC | flags), path);
  return file && (text.empty() || write(file.descriptor(), text.data(), text.size()) >= 0);
}

std::vector<std::string> event_folders(const std::string& list) {
  std::vector<std::string> folders = {top("events/ftrace/print")};
  const std::string events = read_file(top(list)).value_or("");
  for (const auto line : split(events, "\n")) {
    const auto colon = line.find(':');
    folders.push_back(top(fmt::format("events/{}/{}", line.substr(0, colon), line.substr(colon + 1))));
  }
  return folders;
}

std::vector<std::string> filters_in_use() {
  std::vector<std::string> files;
  for (const std::string& folder : event_folders("available_events")) {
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

}  // namespace

void require_idle() {
  const auto refuse = [](const std::string& why) {
    fail("--markers needs the top trace buffer, but {}; end that tracer, or run: trace-cmd reset", why);
  };
  if (setting(top("current_tracer")) != "nop") refuse("its current_tracer is set");
  for (const std::string list : kLists) {
    if (lists_anything(list)) refuse("its " + list + " is not empty");
  }
  if (lists_anything("events/ftrace/print/trigger")) refuse("its markers have a trigger");
  if (const auto filters = filters_in_use(); !filters.empty()) refuse(filters[0] + " is set");
  if (lists_anything("trace", "tracing_mark_write:")) refuse("it holds events that may be wanted");
}

void park_settings(const std::string& receipt_folder) {
  for (const char* file : kSettings) put(receipt_folder + "/" + file, setting(top(file)));
}

bool give_back(const std::string& receipt_folder) {
  std::array<std::string, kSettings.size()> parked;
  for (std::size_t i = 0; i < parked.size(); ++i) parked[i] = setting(receipt_folder + "/" + kSettings[i]);
  if (rmdir(receipt_folder.c_str()) != 0) return false;

  put(top("tracing_on"), "0");
  for (const std::string& folder : event_folders("set_event"))
    put(folder + "/trigger", "!stacktrace", O_APPEND);
  put(top("current_tracer"), "nop");
  for (const char* list : kLists) put(top(list), {});
  for (const std::string& filter : filters_in_use()) put(filter, "0");
  for (std::size_t i = 0; i < parked.size(); ++i) put(top(kSettings[i]), parked[i]);
  return true;
}

}  // namespace tsync::top_buffer
