#include "common/base/units.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <map>

#include "common/base/error.h"
#include "common/base/text.h"

namespace tsync {
namespace {

using Units = std::map<std::string, std::int64_t>;

std::int64_t parse_quantity(std::string_view typed, const Units& units, std::int64_t bare_unit,
                            std::string_view examples) {
  const std::string_view text = trim(typed);
  const std::string_view number = text.substr(0, text.find_first_not_of("0123456789."));
  std::string suffix(trim(text.substr(number.size())));
  for (char& c : suffix) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  const auto unit = units.find(suffix);
  const auto dots = std::count(number.begin(), number.end(), '.');
  if (number.size() == static_cast<std::size_t>(dots) || dots > 1 || (!suffix.empty() && unit == units.end())) {
    fail<UsageError>("cannot read '{}'; write it like {}", typed, examples);
  }
  constexpr std::size_t kMaxDigits = 24;  // keeps the product below within 128 bits
  __int128 value = 0;
  __int128 divisor = 1;
  for (std::size_t i = 0; i < std::min(number.size(), kMaxDigits); ++i) {
    if (number[i] == '.') continue;
    value = value * 10 + (number[i] - '0');
    if (i > number.find('.')) divisor *= 10;
  }
  value = value * (suffix.empty() ? bare_unit : unit->second) / divisor;
  if (value > INT64_MAX / 2) fail<UsageError>("'{}' is too large", typed);
  return static_cast<std::int64_t>(value);
}

}  // namespace

std::int64_t parse_duration(std::string_view text, std::int64_t bare_unit) {
  static const Units units = {{"ns", 1},
                              {"us", kNsPerUs},
                              {"µs", kNsPerUs},
                              {"μs", kNsPerUs},
                              {"ms", kNsPerMs},
                              {"s", kNsPerSecond},
                              {"sec", kNsPerSecond},
                              {"m", 60 * kNsPerSecond},
                              {"min", 60 * kNsPerSecond},
                              {"h", 3600 * kNsPerSecond},
                              {"d", 24 * 3600 * kNsPerSecond}};
  return parse_quantity(text, units, bare_unit, "500ms, 2s or 1.5m");
}

std::int64_t parse_size(std::string_view text, std::int64_t bare_unit) {
  static const Units units = [] {
    Units made = {{"b", 1}};
    std::int64_t factor = 1;
    for (const std::string prefix : {"k", "m", "g", "t"}) {
      factor *= 1024;
      for (const char* ending : {"", "b", "ib"}) made[prefix + ending] = factor;
    }
    return made;
  }();
  return parse_quantity(text, units, bare_unit, "512k, 100M or 1.5G");
}

std::string format_duration(std::int64_t ns) {
  double value = static_cast<double>(ns);
  if (std::abs(value) < 1000) return fmt::format("{} ns", ns);
  constexpr std::array kNames = {"µs", "ms", "s"};
  std::size_t unit = 0;
  for (value /= 1000; std::abs(value) >= 999.95 && unit + 1 < kNames.size(); ++unit) value /= 1000;
  return fmt::format("{:.{}f} {}", value, std::abs(value) < 10 ? 2 : 1, kNames[unit]);
}

std::string format_size(std::uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  constexpr std::array kNames = {"KiB", "MiB", "GiB", "TiB"};
  double value = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; value >= 1024 && unit + 1 < kNames.size(); ++unit) value /= 1024;
  return fmt::format("{:.1f} {}", value, kNames[unit]);
}

std::string format_count(std::uint64_t count) {
  std::string digits = std::to_string(count);
  for (std::size_t at = digits.size(); at > 3; at -= 3) digits.insert(at - 3, ",");
  return digits;
}

std::int64_t steady_ns() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace tsync
