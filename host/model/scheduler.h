#pragma once

#include <vector>

#include "host/model/gaps.h"
#include "host/model/wait.h"

namespace tsync {

inline constexpr int kOrdinaryPriority = 120;  // as the kernel logs it; below 100 is real-time

// Where one machine's threads are, from its scheduler's events, which come in order of time. It is the
// one place that knows: the model, its waits, and the live trigger all listen to it.
class Scheduler {
 public:
  enum class State : std::uint8_t { kUnknown, kRunning, kPreempted, kWoken, kAsleep, kAsleepDeeply };

  // Time that a thread spent in one state, on or for one CPU.
  struct Stay {
    State state = State::kUnknown;
    CpuId cpu{};
    HostTime since;

    bool queued() const { return state == State::kPreempted || state == State::kWoken; }
    bool asleep() const { return state >= State::kAsleep; }
  };
  // What the way in which a stay ended says of it.
  enum class Trust : std::uint8_t { kSure, kCpuUnsure, kUnsure };

  struct Thread : Stay {
    Pid pid = Pid::kUnknown;
    TaskId task = TaskId::kUnknown;  // when it last ran
    int priority = kOrdinaryPriority;
    HostTime queued_since;             // through migrations
    std::optional<std::uint32_t> tag;  // the listener's; a thread that has one is never forgotten
    WaitLog waits;
  };

  struct Cpu {
    Pid pid = Pid::kUnknown;
    TaskId task = TaskId::kUnknown;
    int priority = kOrdinaryPriority;
    HostTime since;
    Thread* running = nullptr;
    std::vector<Thread*> queue;
  };

  struct Switch {
    Pid previous;
    std::int64_t previous_state;
    int previous_priority;
    Pid next;
    TaskId next_task;
    int next_priority;
  };

  class Listener {
   public:
    virtual ~Listener() = default;
    virtual void moved(Thread& thread, const Stay& left, Trust trust) = 0;
    // After the threads have moved. `before` had held the CPU `since` then.
    virtual void cpu_changed(CpuId, TaskId /*before*/, HostTime /*since*/) {}
  };

  // With `all_threads` it follows every thread that it meets, and otherwise those that were tagged.
  // With `sees_all_cpus` false, a thread that leaves a CPU may be anywhere.
  Scheduler(std::size_t cpus, Listener& listener, bool all_threads, bool sees_all_cpus);

  static bool is_death(std::int64_t previous_state) { return (previous_state & 0x30) != 0; }  // Z or X

  Thread& tag(Pid pid, std::uint32_t tag);
  Thread* find(Pid pid) { return threads_.find(pid); }
  const Thread* peek(Pid pid) const { return threads_.peek(pid); }
  const Cpu& cpu(CpuId id) const { return cpus_[raw(id)]; }
  const Gaps& gaps() const { return gaps_; }

  void on_switch(HostTime now, CpuId cpu, const Switch& change);
  // The CPU is seen to run that task, with no switch to say so.
  void on_running(HostTime now, CpuId cpu, Pid pid, TaskId task, int priority = kOrdinaryPriority);
  void on_wakeup(HostTime now, Pid pid, CpuId target);
  void on_migration(HostTime now, Pid pid, CpuId from, CpuId to);
  // A gap hides what was on that CPU, or may have come to it, and nothing else.
  void begin_gap(HostTime now, CpuId cpu);
  void end_gap(HostTime now, CpuId cpu) { gaps_.end(cpu, now); }

 private:
  Thread* meet(Pid pid);
  void move(HostTime now, Thread& thread, State state, CpuId cpu, Trust trust = Trust::kSure);

  Listener& listener_;
  bool all_threads_;
  bool sees_all_cpus_;
  std::vector<Cpu> cpus_;
  PidMap<Thread> threads_;
  std::vector<Thread*> tagged_;
  Gaps gaps_;
};

}  // namespace tsync
