#pragma once

#include <algorithm>
#include <chrono>
#include <compare>
#include <cstdint>
#include <optional>

// Instants and durations carry their clock in their type, so that mixing two clocks does not compile.
// Only this folder turns one clock's into another's.
namespace tsync {

template <class Clock>
struct Duration {
  std::int64_t count = 0;

  auto operator<=>(const Duration&) const = default;  // NOLINT(modernize-use-nullptr)
  Duration& operator+=(Duration more) { return *this = *this + more; }
  Duration& operator-=(Duration less) { return *this = *this - less; }
  // These wrap, since a damaged file can hold any number.
  friend Duration operator+(Duration a, Duration b) { return {static_cast<std::int64_t>(bits(a) + bits(b))}; }
  friend Duration operator-(Duration a, Duration b) { return {static_cast<std::int64_t>(bits(a) - bits(b))}; }
  friend Duration operator*(Duration a, std::uint64_t times) {
    return {static_cast<std::int64_t>(bits(a) * times)};
  }
  friend Duration operator/(Duration a, std::int64_t parts) { return {a.count / parts}; }
  // 0 if the whole is empty.
  double share_of(Duration whole) const {
    return whole.count > 0 ? static_cast<double>(count) / static_cast<double>(whole.count) : 0;
  }

 private:
  static std::uint64_t bits(Duration d) { return static_cast<std::uint64_t>(d.count); }
};

template <class Clock>
struct Instant {
  std::int64_t count = 0;

  static constexpr Instant min() { return {INT64_MIN}; }
  static constexpr Instant max() { return {INT64_MAX}; }
  auto operator<=>(const Instant&) const = default;  // NOLINT(modernize-use-nullptr)
  friend Instant operator+(Instant t, Duration<Clock> d) { return {(Duration<Clock>{t.count} + d).count}; }
  friend Instant operator-(Instant t, Duration<Clock> d) { return {(Duration<Clock>{t.count} - d).count}; }
  friend Duration<Clock> operator-(Instant a, Instant b) {
    return Duration<Clock>{a.count} - Duration<Clock>{b.count};
  }
};

// The raw readings of each side's trace clock.
using GuestStamp = Instant<struct GuestTicks>;
using GuestTickCount = Duration<struct GuestTicks>;
using HostStamp = Instant<struct HostTicks>;
using HostTickCount = Duration<struct HostTicks>;

// A recording's one timeline: the host's clock in nanoseconds or, if it has no rate, in bare cycles.
using HostTime = Instant<struct HostTimeline>;
using HostDuration = Duration<struct HostTimeline>;

struct TimeSpan {
  HostTime first;
  HostTime last;

  static constexpr TimeSpan all() { return {HostTime::min(), HostTime::max()}; }
  HostDuration length() const { return last - first; }
  // Empty, at the later start, if they do not meet.
  TimeSpan operator&(const TimeSpan& other) const {
    const HostTime from = std::max(first, other.first);
    return {from, std::max(from, std::min(last, other.last))};
  }
  bool operator==(const TimeSpan&) const = default;
};

// What a timeline counts in, and the only way from a threshold in real time to a length on it.
class TimeUnit {
 public:
  explicit TimeUnit(bool is_nanosecond) : is_nanosecond_(is_nanosecond) {}

  bool is_nanosecond() const { return is_nanosecond_; }
  // None on a timeline with no rate.
  std::optional<HostDuration> of(std::chrono::nanoseconds time) const {
    return is_nanosecond_ ? std::optional(HostDuration{time.count()}) : std::nullopt;
  }
  // False on a timeline with no rate.
  bool reaches(HostDuration length, std::chrono::nanoseconds time) const {
    return is_nanosecond_ && length.count >= time.count();
  }

 private:
  bool is_nanosecond_;
};

}  // namespace tsync
