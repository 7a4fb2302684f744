#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tsync {

inline constexpr std::int64_t kNsPerUs = 1'000;
inline constexpr std::int64_t kNsPerMs = 1'000'000;
inline constexpr std::int64_t kNsPerSecond = 1'000'000'000;

// "500ms", "2 s", "1.5m". A bare number counts `bare_unit` nanoseconds. Exact to the nanosecond.
std::int64_t parse_duration(std::string_view text, std::int64_t bare_unit = kNsPerSecond);

// "512k", "1.5G", "10MiB", in powers of 1024. A bare number counts `bare_unit` bytes.
std::int64_t parse_size(std::string_view text, std::int64_t bare_unit = 1);

std::string format_duration(std::int64_t ns);   // "48.2 ms"
std::string format_size(std::uint64_t bytes);   // "1.4 MiB"
std::string format_count(std::uint64_t count);  // "52,011"

// CLOCK_MONOTONIC, for deadlines.
std::int64_t steady_ns();

}  // namespace tsync
