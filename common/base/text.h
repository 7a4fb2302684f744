#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tsync {

std::string_view trim(std::string_view text);

// The non-empty pieces between any of the separators.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);

std::string join(const std::vector<std::string>& items, std::string_view separator);

// Invalid UTF-8, control characters, and those that reorder or break a line, such as U+202E, become \xNN.
// Those listed in `keep` stay.
std::string printable(std::string_view text, std::string_view keep = {});

// How many of a terminal's columns printable text takes.
std::size_t display_width(std::string_view text);

// A shell-style pattern: *, ? and [...].
bool glob_matches(const std::string& pattern, const std::string& text);

template <class Integer>
std::optional<Integer> parse_integer(std::string_view text, int base = 10) {
  Integer value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return value;
}

template <class Range, class Value>
bool contains(const Range& range, const Value& value) {
  for (const auto& item : range) {
    if (item == value) return true;
  }
  return false;
}

}  // namespace tsync
