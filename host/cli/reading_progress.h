#pragma once

#include <algorithm>
#include <optional>

#include "common/base/units.h"
#include "host/cli/status_line.h"
#include "host/timeline/timeline.h"

namespace tsync {

// While it exists, shows how far this thread's passes over a recording have come, once they have taken a while.
class ReadingProgress {
 public:
  ReadingProgress(const Recording& recording, StatusLine& line) : recording_(recording), line_(line) {
    if (line.is_shown())
      Timeline::report_progress_to([this](auto reached, TimeSpan range) { show(reached, range); });
  }
  ReadingProgress(const ReadingProgress&) = delete;
  ~ReadingProgress() { Timeline::report_progress_to({}); }

 private:
  void show(std::optional<HostTime> reached, TimeSpan range) {
    if (!reached) {
      pass_ += std::exchange(is_up_, false) ? 1 : 0;
      return line_.show({});
    }
    if (steady_ns() < due_) return;
    due_ = steady_ns() + 100 * kNsPerMs;
    if (!whole_) whole_ = span_of(recording_);
    const TimeSpan span = *whole_ & range;
    const double share = std::clamp((*reached - span.first).share_of(span.length()), 0.0, 1.0);
    line_.show(
        fmt::format("Reading{}: {:.0f} %", pass_ > 1 ? fmt::format(", pass {}", pass_) : "", 100 * share));
    is_up_ = true;
  }

  const Recording& recording_;
  StatusLine& line_;
  std::optional<TimeSpan> whole_;
  std::int64_t due_ = steady_ns() + 300 * kNsPerMs;
  int pass_ = 1;
  bool is_up_ = false;
};

}  // namespace tsync
