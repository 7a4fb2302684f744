#pragma once

#include <cstdint>
#include <optional>

#include "common/base/cpus.h"
#include "common/base/file.h"
#include "host/vm/proc_facts.h"

namespace tsync {

// A thread's schedstat, on a descriptor that stays open.
class SchedStat {
 public:
  struct Counts {
    std::int64_t run = 0;
    std::int64_t wait = 0;  // each counts only once it is over
    std::int64_t slices = 0;
  };

  SchedStat(const VmDirectory& host, std::int32_t thread);

  // Since the last call. None if the thread is gone.
  std::optional<Counts> advance();

 private:
  File file_;
  Counts totals_;
};

// What one vCPU's thread did between two polls.
struct VcpuMoment {
  std::int64_t running = 0;
  std::int64_t runnable = 0;
  std::int64_t blocked = 0;
  std::int64_t slices = 0;
  std::int64_t stall = 0;  // one that it is in, or has just left, is at least this long
  bool stuck = false;      // it is still in it
};

class VcpuCounters {
 public:
  VcpuCounters(const VmDirectory& host, std::int32_t thread, std::int64_t now);

  // `thorough`: also see whether a halted one has been woken, and has yet to run.
  VcpuMoment poll(std::int64_t now, bool thorough);
  std::optional<ThreadStat> read_stat();

  std::int32_t thread() const { return thread_; }
  // The time that it slept, if it is not known to have been blocked, in the sleeps that are over. A sleep
  // that began between two polls may or may not be.
  std::int64_t slept_at_most() const { return slept_; }
  std::int64_t slept_at_least() const { return slept_ - maybe_open_; }

 private:
  enum class Pose { kMoving, kHalted, kBlocked, kRunnable, kUnseen };

  Pose look();
  VcpuMoment stood_still(std::int64_t interval, bool thorough);

  const VmDirectory& host_;
  std::int32_t thread_;
  SchedStat schedstat_;
  File stat_;
  std::int64_t polled_at_;
  std::int64_t asleep_at_ = 0;  // when it was last seen so
  Pose pose_ = Pose::kMoving;
  bool is_tickless_ = false;
  std::int64_t still_ = 0;
  std::int64_t told_ = 0;  // of that, as runnable or blocked
  std::int64_t slept_ = 0;
  std::int64_t maybe_open_ = 0;
};

}  // namespace tsync
