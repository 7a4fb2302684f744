#include "host/vm/pulse.h"

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/units.h"

namespace tsync {

bool VmPulse::stands_still(const std::vector<std::int32_t>& vcpu_threads, std::int64_t now_ns) {
  constexpr std::int64_t kBetweenLooks = 1200 * kNsPerMs;  // more than between heartbeats
  if (now_ns < next_look_) return still_;
  const bool too_early_to_tell = now_ns - std::exchange(next_look_, now_ns + kBetweenLooks) > kBetweenLooks;
  bool any_known = false;
  bool any_ran = false;
  bool any_starved = false;
  for (const auto thread : vcpu_threads) {
    const std::string folder = fmt::format("{0}/proc/{1}/task/{1}/", root_, thread);
    const auto counters = read_file(folder + "schedstat");
    if (!counters) continue;
    const std::string run_time = counters->substr(0, counters->find(' '));
    const bool ran = std::exchange(run_times_[thread], run_time) != run_time;
    const std::string status = read_file(folder + "stat").value_or("");
    any_known = true;
    any_ran = any_ran || ran;
    any_starved = any_starved || (!ran && status.substr(status.rfind(')') + 1).starts_with(" R"));
  }
  return still_ = any_known && (too_early_to_tell || !any_ran || any_starved);
}

}  // namespace tsync
