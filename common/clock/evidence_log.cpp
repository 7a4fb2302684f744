#include "common/clock/evidence_log.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "common/clock/segmentation.h"

namespace tsync {

void EvidenceLog::add(const Bracket& bracket) {
  if (!bracket.plausible()) return;
  evidence_.brackets.push_back(bracket);
  if (evidence_.brackets.size() >= capacity_) thin();
}

void EvidenceLog::add(const StepWindow& step) {
  auto& steps = evidence_.steps;
  if (steps.size() < capacity_ / 16) {
    steps.push_back(step);
  } else {  // a clock that is set this often counts as unwatched from here on
    steps.back() = {std::min(steps.back().from, step.from), std::max(steps.back().to, step.to)};
  }
}

void EvidenceLog::add(const Evidence& more) {
  for (const StepWindow& step : more.steps) add(step);
  for (const Bracket& bracket : more.brackets) add(bracket);
}

void EvidenceLog::thin() {
  const RateRange rates = segment(evidence_, model_).rates;
  const Wide rate = (rates.min + rates.max) / 2;
  const auto height = [&](HostStamp host, const Bracket& b) {
    return host.count - (b.guest.count * rate >> RateRange::kFractionBits);
  };

  std::vector<HostStamp> cuts;
  for (const StepWindow& step : evidence_.steps) cuts.push_back(step.to);
  std::sort(cuts.begin(), cuts.end());
  auto& brackets = evidence_.brackets;
  std::sort(brackets.begin(), brackets.end(), [](auto& a, auto& b) { return a.latest < b.latest; });
  const HostStamp start = brackets.front().latest;
  const std::int64_t span = (brackets.back().latest - start).count;

  struct Best {
    std::size_t floor, ceiling;
  };
  for (std::int64_t period = span / static_cast<std::int64_t>(capacity_ / 4) + 1;; period *= 2) {
    std::map<std::tuple<std::ptrdiff_t, std::int64_t, Source>, Best> best;
    std::vector<bool> keep(brackets.size());
    keep.front() = keep.back() = true;
    std::ptrdiff_t previous = 0;
    for (std::size_t i = 0; i < brackets.size(); ++i) {
      const Bracket& b = brackets[i];
      const auto stretch = std::lower_bound(cuts.begin(), cuts.end(), b.latest) - cuts.begin();
      if (i > 0 && stretch != previous) keep[i - 1] = keep[i] = true;  // these two confine the step
      previous = stretch;
      Best& own =
          best.try_emplace({stretch, (b.latest - start).count / period, b.source}, Best{i, i}).first->second;
      if (height(b.earliest, b) > height(brackets[own.floor].earliest, brackets[own.floor])) own.floor = i;
      if (height(b.latest, b) < height(brackets[own.ceiling].latest, brackets[own.ceiling])) own.ceiling = i;
    }
    for (const auto& [key, own] : best) keep[own.floor] = keep[own.ceiling] = true;
    if (static_cast<std::size_t>(std::count(keep.begin(), keep.end(), true)) > capacity_ * 3 / 4 &&
        period <= span)
      continue;
    std::vector<Bracket> kept;
    for (std::size_t i = 0; i < brackets.size(); ++i) {
      if (keep[i]) kept.push_back(brackets[i]);
    }
    brackets = std::move(kept);
    return;
  }
}

}  // namespace tsync
