#include "common/base/text.h"

#include <fmt/core.h>
#include <fmt/ranges.h>
#include <fnmatch.h>

#include <boost/locale/utf.hpp>
#include <clocale>
#include <cwchar>

namespace tsync {

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const auto first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  while (!text.empty()) {
    const auto end = separators.size() == 1 ? text.find(separators[0]) : text.find_first_of(separators);
    if (end != 0) pieces.push_back(text.substr(0, end));
    if (end == std::string_view::npos) break;
    text.remove_prefix(end + 1);
  }
  return pieces;
}

std::string join(const std::vector<std::string>& items, std::string_view separator) {
  return fmt::to_string(fmt::join(items, separator));
}

namespace {

// Its length is 0 if the text does not start with valid UTF-8.
std::pair<char32_t, std::size_t> first_character(std::string_view text) {
  namespace utf = boost::locale::utf;
  const char* at = text.data();
  const utf::code_point decoded = utf::utf_traits<char>::decode(at, text.data() + text.size());
  return {decoded, decoded == utf::illegal || decoded == utf::incomplete ? 0 : at - text.data()};
}

bool controls_layout(char32_t c) {
  const bool bidirectional =
      c == 0x61c || c == 0x200e || c == 0x200f || (c >= 0x202a && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
  return c < 0x20 || (c >= 0x7f && c < 0xa0) || c == 0x2028 || c == 0x2029 || bidirectional;
}

// Loaded before main, since a confined reader can open no file.
const locale_t kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);

}  // namespace

std::size_t display_width(std::string_view text) {
  const locale_t before = uselocale(kUtf8);
  std::size_t width = 0;
  while (!text.empty()) {
    const auto [character, length] = first_character(text);
    width += static_cast<std::size_t>(std::abs(wcwidth(static_cast<wchar_t>(character))));  // -1: unassigned
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  uselocale(before);
  return width;
}

std::string printable(std::string_view text, std::string_view keep) {
  std::string result;
  result.reserve(text.size());
  while (!text.empty()) {
    const auto byte = static_cast<unsigned char>(text[0]);
    auto [character, length] = first_character(text);
    if (length == 0 || (controls_layout(character) && keep.find(text[0]) == std::string_view::npos)) {
      result += fmt::format("\\x{:02x}", byte);
      length = 1;
    } else {
      result += text.substr(0, length);
    }
    text.remove_prefix(length);
  }
  return result;
}

bool glob_matches(const std::string& pattern, const std::string& text) {
  return fnmatch(pattern.c_str(), text.c_str(), 0) == 0;
}

}  // namespace tsync
