#pragma once

#include <string_view>

// Messages go to standard error with control characters escaped, since they may quote a guest.
namespace tsync::log {

void init(std::string_view program, bool verbose, bool to_journal = false);
// For the child of a process with threads, one of which may have held the logger's lock.
void silence();
void debug(std::string_view message);
void info(std::string_view message);
void warn(std::string_view message);
void error(std::string_view message);

}  // namespace tsync::log
