#include "common/base/limits.h"

#include <sys/resource.h>

#include <array>

#include "common/base/error.h"

namespace tsync {

std::string ulimit_advice() {
  struct Limit {
    decltype(RLIMIT_AS) resource;
    char flag;
    rlim_t unit;
    rlim_t ample;
  };
  constexpr rlim_t kGiB = rlim_t{1} << 30;
  constexpr auto kLimits = std::to_array<Limit>({{RLIMIT_AS, 'v', 1024, 16 * kGiB},
                                                 {RLIMIT_DATA, 'd', 1024, 8 * kGiB},
                                                 {RLIMIT_STACK, 's', 1024, kGiB / 1024},
                                                 {RLIMIT_NPROC, 'u', 1, 4096},
                                                 {RLIMIT_CPU, 't', 1, RLIM_INFINITY}});
  std::string advice;
  for (const Limit& limit : kLimits) {
    rlimit now{};
    if (getrlimit(limit.resource, &now) != 0 || now.rlim_cur >= limit.ample) continue;
    advice += fmt::format("{} ulimit -{}, which is {}", advice.empty() ? "; raise" : ", or", limit.flag,
                          now.rlim_cur / limit.unit);
  }
  return advice;
}

}  // namespace tsync
