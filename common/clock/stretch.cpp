#include "common/clock/stretch.h"

#include <cmath>

namespace tsync {
namespace {

constexpr Wide kOne = Wide{1} << RateRange::kFractionBits;

Wide fixed(double value) { return static_cast<Wide>(std::ldexp(value, RateRange::kFractionBits)); }

struct Point {
  std::int64_t x, y;
};

// Positive if c lies above the line from a through b, which runs rightward.
Wide side(Point a, Point b, Point c) {
  return (Wide{b.x} - a.x) * (Wide{c.y} - a.y) - (Wide{b.y} - a.y) * (Wide{c.x} - a.x);
}

void extend_upper_hull(std::vector<Point>& hull, Point point) {
  while (hull.size() >= 2 && side(hull[hull.size() - 2], hull.back(), point) >= 0) hull.pop_back();
  hull.push_back(point);
}

// The least slope from a floor to any later ceiling, rounded up. The floor that gives it is a
// corner of the floors' upper hull.
template <class Floor, class Ceiling>
Wide least_slope(std::span<const Gate> brackets, Wide least, Floor floor, Ceiling ceiling) {
  std::vector<Point> hull;
  for (const Gate& bracket : brackets) {
    if (!hull.empty()) {
      const Point target{bracket.guest, ceiling(bracket)};
      std::size_t low = 0;
      for (std::size_t high = hull.size() - 1; low < high;) {
        const std::size_t middle = (low + high) / 2;
        if (side(hull[middle], hull[middle + 1], target) < 0) {
          low = middle + 1;
        } else {
          high = middle;
        }
      }
      least = std::min(least, divide_up((Wide{target.y} - hull[low].y) * kOne, target.x - hull[low].x));
    }
    extend_upper_hull(hull, {bracket.guest, floor(bracket)});
  }
  return least;
}

std::int64_t between(Point a, Point b, std::int64_t x, Wide (*divide)(Wide, Wide)) {
  return saturate(a.y + divide((Wide{b.y} - a.y) * (Wide{x} - a.x), b.x - a.x));
}

}  // namespace

RateRange RateRange::assumed_by(const ClockModel& model) {
  return {fixed(model.min_rate), fixed(model.max_rate)};
}

RateRange feasible_rates(std::span<const Gate> brackets, const ClockModel& model) {
  const RateRange assumed = RateRange::assumed_by(model);
  const Wide wander = fixed(model.wander);
  const Wide most = least_slope(
      brackets, assumed.max, [](auto& b) { return b.earliest; }, [](auto& b) { return b.latest; });
  const Wide least = -least_slope(
      brackets, -assumed.min, [](auto& b) { return -b.latest; }, [](auto& b) { return -b.earliest; });
  return assumed & RateRange{least - wander, most + wander};
}

Stretch::Stretch(std::vector<Gate> brackets, RateRange rates, const ClockModel& model)
    : corners_(std::move(brackets)) {
  const Wide wander = fixed(model.wander);
  slopes_ = {rates.min - wander, rates.max + wander};
  tighten_by_rate();
  if (wander == 0) {
    tighten_to_hulls();
  } else {
    widen_by_wander(wander);
  }
}

HostInterval Stretch::carry(const Gate& from, std::int64_t guest) const {
  const Wide distance = Wide{guest} - from.guest;
  const Wide least = distance * (distance < 0 ? slopes_.max : slopes_.min);
  const Wide most = distance * (distance < 0 ? slopes_.min : slopes_.max);
  // A right shift rounds down, negative numbers too.
  return {saturate(from.earliest + (least >> RateRange::kFractionBits)),
          saturate(from.latest - (-most >> RateRange::kFractionBits))};
}

void Stretch::tighten_by_rate() {
  const auto tighten = [this](Gate& bracket, const Gate& neighbour) {
    const HostInterval carried = carry(neighbour, bracket.guest);
    bracket.earliest = std::max(bracket.earliest, carried.earliest);
    bracket.latest = std::min(bracket.latest, carried.latest);
  };
  for (std::size_t i = 1; i < corners_.size(); ++i) tighten(corners_[i], corners_[i - 1]);
  for (std::size_t i = corners_.size() - 1; i > 0; --i) tighten(corners_[i - 1], corners_[i]);
}

// A straight line that passes over two floors passes over the chord between them.
void Stretch::tighten_to_hulls() {
  std::vector<Point> floors;
  std::vector<Point> ceilings;  // negated, so that one kind of hull serves both
  for (const Gate& corner : corners_) {
    extend_upper_hull(floors, {corner.guest, corner.earliest});
    extend_upper_hull(ceilings, {corner.guest, -corner.latest});
  }
  const auto height = [](const Point*& next, std::int64_t x) {
    return next->x == x ? (next++)->y : between(next[-1], next[0], x, divide_down);
  };
  const Point* floor = floors.data();
  const Point* ceiling = ceilings.data();
  std::vector<Gate> kept;
  for (const Gate& corner : corners_) {
    if (corner.guest != floor->x && corner.guest != ceiling->x) continue;
    kept.push_back({corner.guest, height(floor, corner.guest), -height(ceiling, corner.guest), corner.source});
  }
  corners_ = std::move(kept);
}

// Between two corners a wandering clock strays from the chord by at most wander * gap / 2.
void Stretch::widen_by_wander(Wide wander) {
  for (std::size_t i = 0; i < corners_.size(); ++i) {
    const std::int64_t before = i > 0 ? corners_[i].guest - corners_[i - 1].guest : 0;
    const std::int64_t after = i + 1 < corners_.size() ? corners_[i + 1].guest - corners_[i].guest : 0;
    const Wide stray = divide_up(wander * std::max(before, after), 2 * kOne);
    corners_[i].earliest = saturate(corners_[i].earliest - stray);
    corners_[i].latest = saturate(corners_[i].latest + stray);
  }
}

HostInterval Stretch::at(std::int64_t guest) const {
  if (guest <= corners_.front().guest) return carry(corners_.front(), guest);
  if (guest >= corners_.back().guest) return carry(corners_.back(), guest);
  const auto b =
      std::partition_point(corners_.begin(), corners_.end(), [&](auto& c) { return c.guest <= guest; });
  const auto a = b - 1;
  return {between({a->guest, a->earliest}, {b->guest, b->earliest}, guest, divide_down),
          between({a->guest, a->latest}, {b->guest, b->latest}, guest, divide_up)};
}

HostInterval Stretch::fanned_from(std::int64_t pivot, std::int64_t guest) const {
  const HostInterval there = at(pivot);
  return carry({pivot, there.earliest, there.latest}, guest);
}

}  // namespace tsync
