#include "common/clock/segmentation.h"

#include <algorithm>
#include <utility>

namespace tsync {
namespace {

std::vector<Window> merged(const std::vector<StepWindow>& windows) {
  std::vector<Window> steps(windows.size());
  std::transform(windows.begin(), windows.end(), steps.begin(), [](auto& w) {
    return Window{w.from.count, w.to.count};
  });
  std::sort(steps.begin(), steps.end(), [](auto& a, auto& b) { return a.from < b.from; });
  std::vector<Window> result;
  for (const Window& step : steps) {
    if (!result.empty() && step.from <= result.back().to) {
      result.back().to = std::max(result.back().to, step.to);
    } else {
      result.push_back(step);
    }
  }
  return result;
}

// Sorts, and joins brackets of one guest instant. False if two of those exclude each other.
bool normalise(std::vector<Gate>& brackets) {
  std::sort(brackets.begin(), brackets.end(), [](auto& a, auto& b) { return a.guest < b.guest; });
  std::vector<Gate> result;
  for (const Gate& bracket : brackets) {
    if (result.empty() || result.back().guest != bracket.guest) {
      result.push_back(bracket);
      continue;
    }
    result.back().earliest = std::max(result.back().earliest, bracket.earliest);
    result.back().latest = std::min(result.back().latest, bracket.latest);
    if (result.back().width() < 0) return false;
  }
  brackets = std::move(result);
  return true;
}

// Brackets that do not overlap, and so have a known order. Taking the earliest end favours narrow ones.
std::vector<Gate> in_host_order(std::vector<Gate> brackets) {
  std::sort(brackets.begin(), brackets.end(), [](auto& a, auto& b) { return a.latest < b.latest; });
  std::vector<Gate> result;
  for (const Gate& bracket : brackets) {
    if (result.empty() || (bracket.earliest > result.back().latest && bracket.guest != result.back().guest)) {
      result.push_back(bracket);
    }
  }
  return result;
}

class Cutter {
 public:
  Cutter(const Evidence& evidence, const ClockModel& model) : model_(model), steps_(merged(evidence.steps)) {
    places_.resize(2 * steps_.size() + 1);
    for (const auto& given : evidence.brackets) {
      if (!given.plausible()) continue;
      Gate bracket{given.guest.count, given.earliest.count, given.latest.count, given.source};
      if (bracket.source != Source::kKvm) {
        bracket.earliest -= model.granularity;
        bracket.latest = saturate(Wide{bracket.latest} + model.granularity);
      }
      const auto step =
          std::partition_point(steps_.begin(), steps_.end(), [&](auto& s) { return s.to < bracket.earliest; });
      const auto before = 2 * static_cast<std::size_t>(step - steps_.begin());
      if (step == steps_.end() || bracket.latest < step->from) {
        places_[before].push_back(bracket);
      } else if (step->from <= bracket.earliest && bracket.latest <= step->to) {
        places_[before + 1].push_back(bracket);
      }  // else it could be on either side of the step
    }
  }

  Segmentation cut(bool pool) {
    result_ = {.rates = RateRange::assumed_by(model_), .contradicted = !pool};
    pending_.reset();
    for (std::size_t i = 0; i < places_.size(); ++i) {
      if (i % 2 == 0) {
        add_calm(places_[i], pool);
      } else {
        add_step(steps_[i / 2]);
        add_alone(places_[i], steps_[i / 2]);
      }
    }
    result_.step_after = pending_.has_value();
    if (result_.rates.empty()) return cut(false);

    return std::move(result_);
  }

 private:
  void add_step(const Window& step) {
    pending_seen_ = step.seen() && (!pending_ || pending_seen_);
    pending_ = Window{pending_ ? std::min(pending_->from, step.from) : step.from, step.to};
  }

  void add_segment(std::vector<Gate> brackets) {
    if (pending_ && !pending_seen_ && !result_.segments.empty()) {
      pending_->from = std::max(pending_->from, result_.segments.back().brackets.back().earliest);
      pending_->to = std::max(pending_->from, std::min(pending_->to, brackets.front().latest));
    }
    result_.segments.push_back({std::move(brackets), std::exchange(pending_, std::nullopt), pending_seen_});
  }

  void add_alone(const std::vector<Gate>& brackets, const Window& unwatched) {
    for (const Gate& bracket : in_host_order(brackets)) {
      add_segment({bracket});
      add_step(unwatched);
    }
  }

  void add_calm(const std::vector<Gate>& brackets, bool pool) {
    if (brackets.empty()) return;
    std::vector<Gate> sorted = brackets;
    const RateRange rates = pool && normalise(sorted) ? feasible_rates(sorted, model_) : RateRange{1, 0};
    if (!rates.empty()) {
      result_.rates = result_.rates & rates;
      add_segment(std::move(sorted));
      return;
    }
    result_.contradicted = true;
    add_alone(brackets, {0, kMaxStamp});
    pending_->from = result_.segments.back().brackets.back().earliest;
  }

  const ClockModel& model_;
  std::vector<Window> steps_;
  std::vector<std::vector<Gate>> places_;  // before the first step, within it, before the second...
  Segmentation result_;
  std::optional<Window> pending_;
  bool pending_seen_ = false;
};

}  // namespace

Segmentation segment(const Evidence& evidence, const ClockModel& model) {
  return Cutter(evidence, model).cut(true);
}

}  // namespace tsync
