#include "common/clock/estimator.h"

#include <algorithm>
#include <cmath>

#include "common/base/text.h"
#include "common/clock/segmentation.h"

namespace tsync {
namespace {

// A smaller step back is not worth a new file: the stamps that it repeats get a bound that covers both times.
constexpr std::int64_t kEpochStep = std::int64_t{1} << 21;

struct Knot {
  std::int64_t guest;
  std::int64_t estimate;
  std::optional<HostInterval> bound;
};

// The stamps around a step. Those before `first_doubt` were certainly read before it, and those after
// `last_doubt` after it.
struct Doubt {
  std::int64_t first_doubt;
  std::int64_t last_doubt;
};

// The least stamp for which `holds`, which is false up to some stamp and true from there on.
template <class Predicate>
std::int64_t first_stamp(Predicate holds) {
  std::int64_t low = 0;
  for (std::int64_t high = kMaxStamp; low < high;) {
    const std::int64_t middle = low + (high - low) / 2;
    if (holds(middle)) {
      high = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
}

std::int64_t first_reaching(const Stretch& stretch, std::int64_t host) {
  return first_stamp([&](std::int64_t guest) { return stretch.at(guest).latest >= host; });
}

std::int64_t last_not_past(const Stretch& stretch, std::int64_t host) {
  return first_stamp([&](std::int64_t guest) { return stretch.at(guest).earliest > host; }) - 1;
}

Doubt doubt_between(const Stretch& before, const Stretch& after, const Segment& segment, bool monotonic) {
  const Doubt between_brackets{before.corners().back().guest + 1, after.corners().front().guest - 1};
  if (!segment.step_seen) return between_brackets;
  const Window& step = *segment.step_before;
  Doubt doubt{first_reaching(after, step.from), last_not_past(before, step.to)};
  if (!step.seen()) {  // several steps, and between them a clock that lay between these two
    doubt.first_doubt = std::min(doubt.first_doubt, first_reaching(before, step.from));
    doubt.last_doubt = std::max(doubt.last_doubt, last_not_past(after, step.to));
  }
  if (monotonic) {
    doubt.first_doubt = std::max(doubt.first_doubt, between_brackets.first_doubt);
    doubt.last_doubt = std::min({doubt.last_doubt, between_brackets.last_doubt, last_not_past(after, step.to)});
    doubt.first_doubt = std::min(doubt.first_doubt, between_brackets.last_doubt + 1);
    doubt.last_doubt = std::max(doubt.last_doubt, between_brackets.first_doubt - 1);
  }
  return doubt;
}

bool steps_back(const Stretch& before, const Stretch& after, const Segment& segment, bool monotonic) {
  const Gate& last = before.corners().back();
  if (monotonic || !segment.step_seen) return after.corners().front().guest <= last.guest;
  return Wide{after.at(last.guest).earliest} - last.latest > kEpochStep;
}

// trace-cmd multiplies a distance by a change of offset in 64 bits, so long sloping pieces are cut up.
void append_sample(std::vector<SyncSample>& samples, const SyncSample& next) {
  constexpr double kMaxProduct = 0x1p61;
  constexpr double kMaxSamples = 1 << 18;
  if (!samples.empty()) {
    const SyncSample from = samples.back();
    const std::int64_t run = next.time - from.time;
    const double rise = std::abs(static_cast<double>(Wide{next.offset} - from.offset));
    const double needed = std::ceil(std::sqrt(static_cast<double>(run) * rise / kMaxProduct));
    if (needed > 1 && needed + static_cast<double>(samples.size()) < kMaxSamples) {
      const TimeShift line({{from, next}}, TimeShift::kInterpolate);
      const std::int64_t pieces = std::min(static_cast<std::int64_t>(needed), run);
      for (std::int64_t piece = 1; piece < pieces; ++piece) {
        const std::int64_t time = from.time + static_cast<std::int64_t>(Wide{run} * piece / pieces);
        samples.push_back(
            {.time = time,
             .offset = std::clamp(line.to_host(CpuId{}, {time}).count,
                                  samples.back().time + samples.back().offset, next.time + next.offset) -
                       time,
             .error = line.error(CpuId{}, {time}).value_or(HostTickCount{kUnknownError}).count});
      }
    }
  }
  samples.push_back(next);
}

// Lays stretches and the doubts between them end to end.
class EpochBuilder {
 public:
  EpochBuilder(const ClockModel& model, std::optional<double> likely_rate)
      : model_(model), likely_rate_(likely_rate) {}

  void add_unbounded(const Stretch& stretch, std::int64_t guest) { add({guest, guess(stretch, guest), {}}); }

  void add_stretch(const Stretch& stretch, std::int64_t from, std::int64_t to) {
    if (from > to) return;
    const auto add_at = [&](std::int64_t guest) { add({guest, guess(stretch, guest), stretch.at(guest)}); };
    add_at(from);
    for (const Gate& corner : stretch.corners()) {
      if (corner.guest > from && corner.guest < to) add_at(corner.guest);
    }
    add_at(to);
  }

  // The bound covers every candidate. The estimate follows the first and then jumps to the last,
  // since a step is never smeared.
  void add_doubt(std::span<const Stretch> candidates, Doubt doubt) {
    if (doubt.first_doubt > doubt.last_doubt) return;
    const auto bound_of = [&](const Stretch& stretch, std::int64_t guest) {
      const bool lies_ahead = doubt.first_doubt < stretch.corners().front().guest;
      return stretch.fanned_from(lies_ahead ? doubt.last_doubt : doubt.first_doubt, guest);
    };
    const std::int64_t jump = doubt.first_doubt + (doubt.last_doubt - doubt.first_doubt) / 2;
    for (const std::int64_t guest :
         {doubt.first_doubt, jump, std::min(jump + 1, doubt.last_doubt), doubt.last_doubt}) {
      HostInterval bound = bound_of(candidates.front(), guest);
      for (const Stretch& stretch : candidates) bound = bound | bound_of(stretch, guest);
      add({guest, guess(guest <= jump ? candidates.front() : candidates.back(), guest), bound});
    }
  }

  std::vector<SyncSample> take() {
    // A level end keeps trace-cmd from extrapolating the last piece's slope.
    const SyncSample last = samples_.back();
    samples_.push_back({.time = last.time + 1, .offset = last.offset});
    return std::move(samples_);
  }

 private:
  // The bound reaches from here to the farther edge of the envelope, so a poor guess costs width and no truth.
  std::int64_t guess(const Stretch& stretch, std::int64_t guest) const {
    const HostInterval envelope = stretch.at(guest);
    if (!likely_rate_ || stretch.corners().size() > 1) return envelope.middle();
    const Gate& only = stretch.corners().front();
    const double travelled =
        std::clamp(static_cast<double>(Wide{guest} - only.guest) * *likely_rate_, -0x1p62, 0x1p62);
    return std::max(
        std::min(saturate(Wide{only.earliest} + only.width() / 2 + std::llround(travelled)), envelope.latest),
        envelope.earliest);
  }

  void add(Knot knot) {
    if (!samples_.empty()) {
      if (knot.guest <= samples_.back().time) return;
      // Order on one CPU never changes.
      knot.estimate = std::max(knot.estimate, samples_.back().time + samples_.back().offset);
    }
    SyncSample sample{.time = knot.guest, .offset = knot.estimate - knot.guest};
    if (knot.bound) {
      sample.error = std::max(knot.estimate - knot.bound->earliest, knot.bound->latest - knot.estimate);
      if (sample.error != 0) sample.error = saturate(Wide{sample.error} + model_.granularity);
    }
    append_sample(samples_, sample);
  }

  const ClockModel& model_;
  std::optional<double> likely_rate_;
  std::vector<SyncSample> samples_;
};

class Fitter {
 public:
  Fitter(Segmentation cut, const ClockModel& model, GuestRange cover)
      : cut_(std::move(cut)), model_(model), cover_(cover) {
    for (Segment& segment : cut_.segments)
      stretches_.emplace_back(std::move(segment.brackets), cut_.rates, model);
    likely_rate_ = likely_rate();
  }

  std::vector<Epoch> epochs() const {
    std::vector<Epoch> result;
    for (std::size_t first = 0, end = 1; end <= stretches_.size(); ++end) {
      if (end < stretches_.size() &&
          !steps_back(stretches_[end - 1], stretches_[end], cut_.segments[end], model_.monotonic)) {
        continue;
      }
      result.push_back({samples_of(first, end), {first == 0 ? 0 : cut_.segments[first].step_before->to}});
      first = end;
    }
    return result;
  }

 private:
  // Where no two brackets are pooled, nothing narrows the rate. The median slope still makes the best estimate.
  std::optional<double> likely_rate() const {
    std::vector<std::pair<std::int64_t, double>> slopes;  // by length, as one within a burst is all noise
    for (std::size_t i = 1; cut_.contradicted && i < stretches_.size(); ++i) {
      const Gate& from = stretches_[i - 1].corners().back();
      const Gate& to = stretches_[i].corners().front();
      if (to.guest > from.guest)
        slopes.emplace_back(to.guest - from.guest, static_cast<double>(to.earliest - from.earliest) /
                                                       static_cast<double>(to.guest - from.guest));
    }
    if (slopes.empty()) return std::nullopt;
    std::erase_if(slopes, [longest = std::max_element(slopes.begin(), slopes.end())->first](auto& slope) {
      return slope.first < longest / 16;
    });
    std::sort(slopes.begin(), slopes.end(), [](auto& a, auto& b) { return a.second < b.second; });
    return slopes[slopes.size() / 2].second;
  }

  // How far the bound reaches before an epoch's first bracket.
  std::int64_t bounded_from(std::size_t first) const {
    const Segment& segment = cut_.segments[first];
    const std::int64_t own = stretches_[first].corners().front().guest;
    if (!segment.step_before) return std::min(own, std::max<std::int64_t>(cover_.first.count, 0));
    if (!segment.step_seen) return own;
    const std::int64_t step = segment.step_before->to;
    return std::min(
        own, first > 0 ? first_reaching(stretches_[first], step) : last_not_past(stretches_[0], step) + 1);
  }

  // And after its last one. Past a step with no bracket after it, nothing is known.
  std::int64_t bounded_to(std::size_t end) const {
    const std::int64_t own = stretches_[end - 1].corners().back().guest;
    if (end == stretches_.size())
      return cut_.step_after ? own : std::max(own, std::min(cover_.last.count, kMaxStamp));
    const Segment& next = cut_.segments[end];
    return next.step_seen ? std::max(own, last_not_past(stretches_[end - 1], next.step_before->from)) : own;
  }

  std::vector<SyncSample> samples_of(std::size_t first, std::size_t end) const {
    // Doubts that overlap become one, which any of their stretches could have served.
    struct Junction {
      Doubt doubt;
      std::size_t before, after;
    };
    std::vector<Junction> junctions;
    for (std::size_t i = first + 1; i < end; ++i) {
      Junction next{doubt_between(stretches_[i - 1], stretches_[i], cut_.segments[i], model_.monotonic), i - 1,
                    i};
      const auto start = [](const Doubt& d) { return std::min(d.first_doubt, d.last_doubt + 1); };
      const auto finish = [](const Doubt& d) { return std::max(d.last_doubt, d.first_doubt - 1); };
      while (!junctions.empty() && start(next.doubt) <= finish(junctions.back().doubt)) {
        const Junction& earlier = junctions.back();
        next = {{std::min(start(earlier.doubt), start(next.doubt)),
                 std::max(finish(earlier.doubt), finish(next.doubt))},
                earlier.before,
                i};
        junctions.pop_back();
      }
      junctions.push_back(next);
    }

    EpochBuilder builder(model_, likely_rate_);
    std::int64_t from = bounded_from(first);
    if (!junctions.empty()) from = std::min(from, junctions.front().doubt.first_doubt);
    if (first == 0 && cover_.first.count >= 0 && cover_.first.count < from)
      builder.add_unbounded(stretches_[0], cover_.first.count);
    for (const auto& [doubt, before, after] : junctions) {
      builder.add_stretch(stretches_[before], from, std::min(doubt.first_doubt - 1, doubt.last_doubt));
      builder.add_doubt(std::span(stretches_).subspan(before, after - before + 1), doubt);
      from = std::max(doubt.last_doubt + 1, doubt.first_doubt);
    }
    builder.add_stretch(stretches_[end - 1], from, bounded_to(end));
    if (first == 0 && end == stretches_.size() && cover_.last.count >= 0 && cover_.last.count < kMaxStamp) {
      builder.add_unbounded(stretches_.back(), cover_.last.count);
    }
    return builder.take();
  }

  Segmentation cut_;
  const ClockModel& model_;
  GuestRange cover_;
  std::vector<Stretch> stretches_;
  std::optional<double> likely_rate_;
};

std::vector<Source> sources_in(const Evidence& evidence) {
  std::vector<Source> sources;
  std::copy_if(kSources.begin(), kSources.end(), std::back_inserter(sources), [&](Source source) {
    return std::any_of(evidence.brackets.begin(), evidence.brackets.end(),
                       [&](const Bracket& each) { return each.source == source && each.plausible(); });
  });
  return sources;
}

}  // namespace

ClockFit estimate(const Evidence& evidence, const ClockModel& model, GuestRange cover) {
  ClockFit fit{.sources = sources_in(evidence)};
  Segmentation cut = segment(evidence, model);

  // Sources are listed from hearsay to direct observation. On a contradiction, try doing without the first.
  Evidence rest = cut.contradicted ? evidence : Evidence{};
  for (std::size_t dropped = 1; cut.contradicted && dropped < fit.sources.size(); ++dropped) {
    const Source suspect = fit.sources[dropped - 1];
    const auto others = std::partition(rest.brackets.begin(), rest.brackets.end(),
                                       [&](auto& b) { return b.source != suspect; });
    // Probes that contradict themselves have seen a step, which coarser ones would merely miss.
    if (suspect != Source::kKvm && segment({{others, rest.brackets.end()}, rest.steps}, model).contradicted)
      break;
    rest.brackets.erase(others, rest.brackets.end());
    Segmentation trial = segment(rest, model);
    if (trial.contradicted || fit.sources[dropped] == Source::kContainment) continue;
    cut = std::move(trial);
    fit.rejected.assign(fit.sources.begin(), fit.sources.begin() + static_cast<std::ptrdiff_t>(dropped));
    fit.sources = sources_in(rest);
  }
  fit.unseen_step = cut.contradicted;
  fit.epochs = Fitter(std::move(cut), model, cover).epochs();
  return fit;
}

}  // namespace tsync
