#pragma once

#include <optional>
#include <string_view>
#include <utility>

#include "common/base/text.h"

namespace tsync {

using LinuxVersion = std::pair<int, int>;

// 6 and 12 of "Linux vm1 6.12.0-rt x86_64".
inline std::optional<LinuxVersion> linux_version_in(std::string_view uname) {
  const auto words = split(uname, " ");
  const auto numbers = split(words.size() > 2 ? words[2] : "", ".-+");
  const auto major = numbers.size() > 1 ? parse_integer<int>(numbers[0]) : std::nullopt;
  const auto minor = major ? parse_integer<int>(numbers[1]) : std::nullopt;
  return minor ? std::optional(LinuxVersion{*major, *minor}) : std::nullopt;
}

}  // namespace tsync
