#pragma once

#include <sys/random.h>

#include <cstdint>

#include "common/base/error.h"

namespace tsync {

inline std::uint64_t unguessable_number() {
  std::uint64_t number = 0;
  if (getrandom(&number, sizeof number, 0) != sizeof number) fail("cannot get random bytes: {}", errno_text());
  return number;
}

}  // namespace tsync
