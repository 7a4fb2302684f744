#pragma once

#include <algorithm>

#include "common/base/units.h"

namespace tsync {

// How often each side says that it is alive.
inline std::int64_t heartbeat_interval(std::int64_t timeout_ns) {
  return std::clamp(timeout_ns / 4, 10 * kNsPerMs, kNsPerSecond);
}

}  // namespace tsync
