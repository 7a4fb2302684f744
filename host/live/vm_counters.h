#pragma once

#include <deque>
#include <map>

#include "host/live/host_counters.h"
#include "host/live/vcpu_counters.h"

namespace tsync {

// No time is in two of these.
struct VcpuTimes {
  std::int64_t running = 0;
  std::int64_t stolen = 0;
  std::int64_t throttled = 0;
  std::int64_t blocked = 0;

  std::int64_t lost() const { return stolen + throttled + blocked; }
  VcpuTimes& operator+=(const VcpuTimes& more) {
    return *this = {running + more.running, stolen + more.stolen, throttled + more.throttled,
                    blocked + more.blocked};
  }

  static void fields(auto& self, auto&& field) {
    field("running", self.running);
    field("stolen", self.stolen);
    field("throttled", self.throttled);
    field("blocked", self.blocked);
  }
};

// What one VM did in about a second.
struct VmSecond {
  struct Vcpu {
    std::uint32_t number = 0;
    std::int32_t thread = 0;
    VcpuTimes times;
    std::int64_t stall = 0;  // the longest is at least this long
  };

  std::int64_t interval = 0;
  std::vector<Vcpu> vcpus;
  std::int64_t briefly_blocked = 0;  // some vCPUs were, in sleeps that no poll met
  std::int64_t overhead = 0;         // the most that a vCPU ran outside the guest
  std::int64_t helper_wait = 0;      // the most that a helper thread waited for a CPU
  std::uint64_t swap_faults = 0;     // its page faults, if the host was reading from swap
  std::optional<std::uint64_t> exits;

  VcpuTimes sum() const;
  double demand() const;  // the CPUs that it used or waited for
};

// One VM as the scheduler's, the cgroups' and KVM's counters show it. Nothing here traces.
class VmCounters {
 public:
  VmCounters(const VmDirectory& host, const Vm& vm, std::int64_t now);

  // For each vCPU. The last poll of each second is thorough.
  const std::vector<VcpuMoment>& poll(std::int64_t now, bool thorough);
  VmSecond close_second(std::int64_t now, const HostSecond& host);

 private:
  // What a counter has gained, if it was read in the previous second too.
  class Gain {
   public:
    std::optional<std::uint64_t> to(std::optional<std::uint64_t> count) {
      const auto before = std::exchange(last_, count);
      return before && count && *count >= *before ? std::optional(*count - *before) : std::nullopt;
    }

   private:
    std::optional<std::uint64_t> last_;
  };

  struct Outside {
    std::optional<std::int64_t> ticks;  // a second ago, if it was busy
    std::int64_t slices = 0;
  };

  std::optional<std::uint64_t> kvm_counter(const char* name) const;
  std::int64_t throttled_above(std::int32_t thread);
  void tell_throttled_from_stolen();
  std::int64_t find_brief_blocks();
  std::optional<std::uint64_t> kvm_sum(std::initializer_list<const char*> names) const;
  std::int64_t credible(std::int64_t sampled, std::optional<std::uint64_t> exits);
  std::int64_t find_overhead(const HostSecond& host, std::optional<std::uint64_t> exits);

  const VmDirectory& host_;
  std::string hierarchy_;
  File kvm_folder_;  // its files would keep the VM from being destroyed, so they are opened for each reading
  std::deque<VcpuCounters> vcpus_;
  std::vector<Outside> outside_;
  std::vector<SchedStat> helpers_;
  std::vector<VcpuMoment> moments_;
  std::int64_t began_;
  VmSecond second_;
  std::map<std::string, Gain> throttles_;  // by cgroup
  Gain exits_, faults_, polling_, heavy_exits_;
  std::optional<std::uint64_t> halted_before_poll_;
  std::optional<std::int64_t> blocked_so_far_;
};

}  // namespace tsync
