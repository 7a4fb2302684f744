#pragma once

#include <array>
#include <memory>

#include "host/model/tasks.h"

namespace tsync {

class MachineFile;
struct Stall;
struct Wait;
using WaitRef = std::shared_ptr<const Wait>;

// A long time in which a task of any machine did not run, and what it was waiting for. Waits never change,
// and form chains that lead to a root.
struct Wait {
  enum class Kind : std::uint8_t { kAsleep, kBlocked, kRunnable, kVcpuStalled };
  static constexpr std::uint8_t kDeepest = 8;

  Kind kind = Kind::kAsleep;
  TaskId task = TaskId::kUnknown;
  TimeSpan span;
  CpuId cpu{};
  TaskId other = TaskId::kUnknown;  // the task or interrupt that woke it, or that mostly held its CPU
  HostDuration lost;                // of the span: all of it, unless several waits for one holder were joined
  WaitRef cause;                    // the waker's own wait that overlaps this one the most
  std::uint8_t depth = 0;           // of the chain below; one that is longer loses its middle
  std::shared_ptr<const Stall> stall;  // of kVcpuStalled
  const MachineFile* file = nullptr;
};

// What one live thread remembers of its waits.
class WaitLog {
 public:
  // A wait that is runnable joins the previous one, if that had the same holder and has only just ended.
  const WaitRef& add(Wait wait);
  WaitRef overlapping(TimeSpan span) const;
  const WaitRef& latest() const { return waits_.back(); }

  // While it is runnable.
  void note_holder(TaskId holder, HostDuration length);
  TaskId take_main_holder();

 private:
  std::array<WaitRef, 4> waits_;  // the oldest first
  std::array<std::pair<TaskId, HostDuration>, 2> holders_{};
};

}  // namespace tsync
