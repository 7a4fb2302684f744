#include "host/session/anchor_log.h"

#include "common/base/units.h"

namespace tsync {

bool AnchorLog::add(const Anchor& anchor) {
  constexpr std::int64_t kEvery = 30 * kNsPerSecond;
  if (anchor.trace == 0) return false;
  if (anchors_.empty()) {
    anchors_.push_back(anchor);
    latest_stays_ = true;
    return false;
  }
  const Anchor& latest = anchors_.back();
  const Wide monotonic = Wide{anchor.monotonic_ns} - latest.monotonic_ns;
  const Wide traced = counts_ns_ ? Wide{scale_.to_ns(anchor.trace)} - scale_.to_ns(latest.trace) : monotonic;
  const bool stepped =
      !ticks_alike(traced, monotonic) || !ticks_alike(traced, Wide{anchor.wall_ns} - latest.wall_ns);
  if (!stepped && !latest_stays_) anchors_.pop_back();
  latest_stays_ = stepped || Wide{anchor.monotonic_ns} - anchors_.back().monotonic_ns >= kEvery;
  anchors_.push_back(anchor);
  // A reader vouches for no time between two that disagree, so dropping some makes nothing wrong.
  if (anchors_.size() > kMost) {
    std::size_t place = 0;
    std::erase_if(anchors_, [&](const Anchor&) { return ++place < kMost / 2 && place % 2 == 0; });
  }
  return stepped;
}

}  // namespace tsync
