#pragma once

#include <nlohmann/json_fwd.hpp>
#include <vector>

#include "host/timeline/timeline.h"

namespace tsync {

// The page's rows of spans, in bounded space. When there are too many, short neighbours are merged,
// at a grain that doubles. Spans in the windows of interest are spared.
class Lanes {
 public:
  Lanes(TimeSpan whole, const std::vector<TimeSpan>& windows);

  // Each lane's spans come in order and without gaps.
  void add(std::size_t lane, TimeSpan span, std::uint32_t label, bool stolen);
  // 0 if nothing was merged.
  HostDuration grain() const { return grain_; }
  // For each span its end, less the one before, and its label. Merged ones have the label's
  // complement, and then their count and the percentage that was stolen.
  nlohmann::ordered_json spans_of(std::size_t lane) const;

 private:
  struct Span {
    HostTime from;
    HostTime to;
    HostDuration lead;  // of its label over the others in it
    HostDuration stolen;
    std::uint32_t label;
    std::uint32_t count : 31;
    std::uint32_t spared : 1;
  };

  struct Window {
    TimeSpan span;
    std::size_t allowance;
  };

  bool spare(TimeSpan span);
  bool merge(Span& into, const Span& next) const;
  void coarsen();

  TimeSpan whole_;
  std::vector<Window> windows_;
  std::vector<std::vector<Span>> lanes_;
  std::size_t count_ = 0;
  HostDuration grain_;
};

}  // namespace tsync
