#include "common/base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <atomic>

#include "common/base/text.h"

namespace tsync::log {
namespace {

std::atomic<bool> silent = false;
std::atomic<bool> with_priorities = false;

// Not spdlog's default logger: that one belongs to the program that embeds us. Never destroyed,
// since a session may still be ending while that program exits.
spdlog::logger& logger() {
  static spdlog::logger* const instance = [] {
    auto* made = new spdlog::logger("tsync", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern("tsync: %l: %v");
    return made;
  }();
  return *instance;
}

// The priorities are syslog's, which the journal reads off the start of a line.
void write(spdlog::level::level_enum level, std::string_view priority, std::string_view message) {
  if (silent) return;
  const std::string text = std::string(with_priorities ? priority : "") + printable(message);
  logger().log(level, spdlog::string_view_t(text));
}

}  // namespace

void init(std::string_view program, bool verbose, bool to_journal) {
  with_priorities = to_journal;
  logger().set_pattern(to_journal ? "%v" : std::string(program) + (verbose ? " %T.%e" : "") + ": %l: %v");
  logger().set_level(verbose ? spdlog::level::debug : spdlog::level::info);
}

void silence() { silent = true; }

void debug(std::string_view message) { write(spdlog::level::debug, "<7>", message); }
void info(std::string_view message) { write(spdlog::level::info, "<6>", message); }
void warn(std::string_view message) { write(spdlog::level::warn, "<4>", message); }
void error(std::string_view message) { write(spdlog::level::err, "<3>", message); }

}  // namespace tsync::log
