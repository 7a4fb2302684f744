#pragma once

#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <string>

#include "common/base/text.h"

namespace tsync {

// One line of progress on standard error, redrawn in place. Silent unless that is a terminal.
class StatusLine {
 public:
  StatusLine() {
    winsize size{};
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0) columns_ = size.ws_col > 0 ? size.ws_col : 80;
  }
  StatusLine(const StatusLine&) = delete;
  ~StatusLine() { show({}); }

  bool is_shown() const { return columns_ > 0; }

  // The cursor stays at the line's start, so that other output overwrites it.
  void show(const std::string& text) {
    if (columns_ == 0 || text == shown_) return;
    shown_ = text;
    std::fputs((printable(text).substr(0, columns_ - 1) + "\x1b[K\r").c_str(), stderr);
  }

 private:
  std::size_t columns_ = 0;
  std::string shown_;
};

}  // namespace tsync
