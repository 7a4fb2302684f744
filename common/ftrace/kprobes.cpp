#include "common/ftrace/kprobes.h"

#include <fcntl.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/ftrace/instance.h"

namespace tsync {
namespace {

// Always appended: to truncate that file would remove everyone's probes.
bool command_kprobes(const std::string& line) {
  try {
    File::open(require_tracefs() + "/kprobe_events", O_WRONLY | O_APPEND).write(line + "\n");
    return true;
  } catch (const Error& error) {
    log::debug(fmt::format("{}: {}", line, error.what()));
    return false;
  }
}

}  // namespace

Kprobes::Kprobes(const std::vector<Kprobe>& wanted) {
  static std::atomic<unsigned> serial;
  const std::string system = fmt::format("{}_{}_{}", kSystem, getpid(), serial++);
  for (const Kprobe& probe : wanted) {
    const std::string event = system + "/" + probe.event;
    const auto attaches = [&](const std::string& function) {
      return command_kprobes(fmt::format("p:{} {} {}", event, function, probe.arguments));
    };
    if (std::any_of(probe.functions.begin(), probe.functions.end(), attaches)) events_.push_back(event);
  }
}

Kprobes::~Kprobes() {
  for (const std::string& event : events_) {
    if (!command_kprobes("-:" + event))
      log::warn(fmt::format("the probe {} is in use, so the next recording will remove it", event));
  }
}

void remove_stale_kprobes() {
  const std::string listed = read_file(require_tracefs() + "/kprobe_events").value_or("");
  for (const std::string_view line : split(listed, "\n")) {
    const auto parts = split(line, ":_/");
    const auto pid =
        parts.size() > 3 && parts[1] == Kprobes::kSystem ? parse_integer<pid_t>(parts[2]) : std::nullopt;
    if (pid && kill(*pid, 0) != 0 && errno == ESRCH) command_kprobes(fmt::format("-:{}", split(line, ": ")[1]));
  }
}

}  // namespace tsync
