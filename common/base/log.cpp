#include "common/base/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "common/base/text.h"

namespace tsync::log {
namespace {

// Not spdlog's default logger: that one belongs to the program that embeds us.
spdlog::logger& logger() {
  static spdlog::logger instance = [] {
    spdlog::logger made("tsync", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made.set_pattern("tsync: %l: %v");
    return made;
  }();
  return instance;
}

void write(spdlog::level::level_enum level, std::string_view message) {
  const std::string text = printable(message);
  logger().log(level, spdlog::string_view_t(text));
}

}  // namespace

void init(std::string_view program, bool verbose) {
  logger().set_pattern(std::string(program) + (verbose ? " %T.%e" : "") + ": %l: %v");
  logger().set_level(verbose ? spdlog::level::debug : spdlog::level::info);
}

void debug(std::string_view message) { write(spdlog::level::debug, message); }
void info(std::string_view message) { write(spdlog::level::info, message); }
void warn(std::string_view message) { write(spdlog::level::warn, message); }
void error(std::string_view message) { write(spdlog::level::err, message); }

}  // namespace tsync::log
