#pragma once

#include <algorithm>
#include <vector>

#include "common/clock/time.h"

namespace tsync::why {

// How much of any past span was spent in some state, in bounded space. It is right to within `grain` for the
// latest thousand changes, and ever coarser before them.
class RunningTotal {
 public:
  explicit RunningTotal(HostDuration grain) : grain_(grain) {}

  // Spans come in order.
  void add(TimeSpan span, std::uint64_t times = 1) {
    if (span.length() >= grain_ || span.first - latest_.time >= grain_) {
      mark(latest_);
      mark({span.first, latest_.total});
    }
    latest_ = {span.last, latest_.total + span.length() * times};
    if (latest_.time - marks_.back().time >= grain_) mark(latest_);
  }

  HostDuration within(TimeSpan span) const { return at(span.last) - at(span.first); }

 private:
  struct Mark {
    HostTime time;
    HostDuration total;
  };

  void mark(Mark next) {
    constexpr std::size_t kMostMarks = 2048;
    if (next.time > marks_.back().time) marks_.push_back(next);
    if (marks_.size() < kMostMarks) return;
    std::erase_if(marks_, [place = std::size_t{0}](const Mark&) mutable {
      return ++place < kMostMarks / 2 && place % 4 >= 2;
    });
  }

  HostDuration at(HostTime time) const {
    if (time >= latest_.time) return latest_.total;
    const auto next =
        std::partition_point(marks_.begin(), marks_.end(), [&](const Mark& each) { return each.time <= time; });
    if (next == marks_.begin()) return {};
    const Mark& from = next[-1];
    const Mark& to = next == marks_.end() ? latest_ : *next;
    return from.total +
           HostDuration{static_cast<std::int64_t>(static_cast<double>((to.total - from.total).count) *
                                                  (time - from.time).share_of(to.time - from.time))};
  }

  HostDuration grain_;
  std::vector<Mark> marks_{1};
  Mark latest_;
};

}  // namespace tsync::why
