#include "host/model/wait.h"

#include <algorithm>

namespace tsync {

const WaitRef& WaitLog::add(Wait wait) {
  if (wait.cause && wait.cause->depth + 1 >= Wait::kDeepest) wait.cause = WaitRef(wait.cause->cause);
  wait.depth = wait.cause ? wait.cause->depth + 1 : 0;
  // Of its older waits the shortest goes, since a long one is the likeliest to have held up another.
  auto* place = std::min_element(waits_.begin(), waits_.end(),
                                 [](auto& a, auto& b) { return b && (!a || a->lost < b->lost); });
  if (const WaitRef& last = latest(); last && wait.kind >= Wait::Kind::kRunnable && last->kind == wait.kind &&
                                      last->other == wait.other &&
                                      wait.span.first - last->span.last < wait.lost * 2) {
    wait.span.first = last->span.first;
    wait.lost += last->lost;
    place = &waits_.back();
  } else if (waits_[0] && wait.span.first - waits_[0]->span.last > waits_[0]->lost * 4) {
    place = waits_.begin();
  }
  std::rotate(place, place + 1, waits_.end());
  return waits_.back() = std::make_shared<const Wait>(std::move(wait));
}

WaitRef WaitLog::overlapping(TimeSpan span) const {
  WaitRef best;
  double most = 0.25;  // of the span; less explains nothing
  for (const WaitRef& wait : waits_) {
    if (!wait) continue;
    const double share =
        (wait->span & span).length().share_of(span.length()) * wait->lost.share_of(wait->span.length());
    if (share <= most) continue;
    most = share;
    best = wait;
  }
  return best;
}

// The runner-up's place goes to each newcomer, which is exact for any holder of over half the time.
void WaitLog::note_holder(TaskId holder, HostDuration length) {
  auto& entry = holders_[holders_[0].first == holder ? 0 : 1];
  entry = {holder, entry.first == holder ? entry.second + length : length};
  if (holders_[1].second > holders_[0].second) std::swap(holders_[0], holders_[1]);
}

TaskId WaitLog::take_main_holder() { return std::exchange(holders_, {})[0].first; }

}  // namespace tsync
