#pragma once

#include <algorithm>
#include <cstdint>

namespace tsync {

using Wide = __int128;
using UnsignedWide = unsigned __int128;

// Stamps beyond this are refused as evidence, which keeps every product within 128 bits.
// At 4 GHz it is 36 years of uptime.
inline constexpr std::int64_t kMaxStamp = std::int64_t{1} << 62;

// The divisor is positive.
inline Wide divide_down(Wide value, Wide divisor) { return value / divisor - (value % divisor < 0 ? 1 : 0); }
inline Wide divide_up(Wide value, Wide divisor) { return -divide_down(-value, divisor); }

inline std::int64_t saturate(Wide value) {
  return static_cast<std::int64_t>(std::clamp<Wide>(value, -kMaxStamp + 1, kMaxStamp - 1));
}

}  // namespace tsync
