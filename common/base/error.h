#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>

namespace tsync {

// The one exception type. Its text is a single line: what was tried, why it failed, what to do.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// The user asked for something that can never work.
class UsageError : public Error {
 public:
  using Error::Error;
};

// Whoever read the other end of a pipe has gone.
class ClosedPipe : public Error {
 public:
  using Error::Error;
};

template <class E = Error, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw E(fmt::format(format, std::forward<Args>(args)...));
}

// The system's description of the current errno.
std::string errno_text();

}  // namespace tsync
