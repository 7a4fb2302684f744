#pragma once

#include <deque>
#include <functional>

#include "host/analysis/coverage.h"
#include "host/analysis/exit_reasons.h"
#include "host/analysis/guest_cpu.h"
#include "host/analysis/stall_builder.h"
#include "host/analysis/task_names.h"
#include "host/timeline/timeline.h"

namespace tsync {

class EventObserver : public VcpuObserver {
 public:
  // After the model has taken the event in.
  virtual void on_event(const Event&, const Meaning&) {}
};

// Follows each vCPU's state through one pass over the timeline. Every vCPU's spans cover the host's
// trace exactly, as far as that lies in `range`. docs/analysis.md defines the states.
class VcpuModel {
 public:
  // Needs the host's file.
  explicit VcpuModel(const Recording& recording, TimeSpan range = {INT64_MIN, INT64_MAX});

  // Hands each of the timeline's batches to `take`, and may use them too.
  using Reader = std::function<void(Timeline& timeline, const std::function<void(const Batch&)>& take)>;
  static Reader reporting_to(std::function<void(std::int64_t ts)> progress);

  // Once.
  void run(std::vector<EventObserver*> observers, const Reader& reader = reporting_to([](std::int64_t) {}));

  const Recording& recording() const { return recording_; }
  TimeSpan span() const { return span_; }
  std::size_t vcpu_count() const { return threads_.size(); }  // may grow during the run
  const Vcpu& vcpu(std::size_t index) const { return threads_[index].vcpu; }
  const Vcpu* vcpu_on(std::int32_t host_thread) const;
  const Vcpu* vcpu_of(const Machine& guest, std::uint32_t cpu) const;
  const ExitReasons& reasons() const { return reasons_; }
  const TaskNames& names() const { return names_; }
  std::string host_task(std::int32_t task) const { return names_.label(*recording_.host(), task); }
  std::vector<std::string> notes() const;

  // From on_stall: the guest's task that the stall held up.
  std::int32_t task_held_up(const Vcpu& vcpu, const Stall& stall) const;
  // At the vCPU's latest event.
  std::optional<std::int64_t> sync_bound(const Vcpu& vcpu) const;

 private:
  enum class Sched : std::uint8_t { kUnknown, kRunning, kPreempted, kWoken, kAsleep, kAsleepDeeply };
  enum class Place : std::uint8_t { kUnknown, kGuest, kKernel, kVmm };

  struct Thread {
    Vcpu vcpu;
    Sched sched = Sched::kUnknown;
    Place place = Place::kUnknown;
    bool halted = false;     // its latest exit was a halt
    bool polling = false;    // and it has neither slept nor been woken since
    bool vmm_halts = false;  // the VMM was given that halt to handle
    std::uint32_t cpu = 0;
    std::uint32_t reason = ExitReasons::kUnknown;
    std::int64_t left_guest = INT64_MAX;
    StateSpan open;
    std::optional<VcpuExit> exit;
    StallBuilder stall;
    const GuestCpu* guest_cpu = nullptr;

    bool queued() const { return sched == Sched::kPreempted || sched == Sched::kWoken; }
  };

  struct HostCpu {
    std::int32_t task = kUnknownTask;
    Thread* running = nullptr;
    std::vector<Thread*> queue;
    int irq_depth = 0;
  };

  struct GuestSlot {
    GuestCpu cpu;
    Thread* thread = nullptr;
  };

  void add_known_vcpus();
  Thread& add_vcpu(std::int32_t thread, const Machine* machine);
  Thread* find(std::int32_t thread) const;

  void take_host(const Event& event, const Meaning& meaning);
  void take_guest(const Event& event, const Meaning& meaning);
  void take_kvm(const Event& event, const Meaning& meaning);
  void take_switch(const Event& event, const Meaning& meaning);
  void take_wake(const Event& event, const Meaning& meaning);
  void set_task(std::uint32_t cpu, std::int32_t task);
  void move(Thread& thread, Sched sched, std::uint32_t cpu);
  void begin_gap(std::uint32_t cpu);
  bool sees_every_cpu() const { return open_gaps_ == 0 && coverage_.all_cpus && coverage_.switches; }

  VcpuState state_of(const Thread& thread) const;
  void refresh(Thread& thread);
  void close_span(Thread& thread);
  void close_stall(Thread& thread, VcpuState followed_by);
  void close_exit(Thread& thread, bool reentered);

  const Recording& recording_;
  Coverage coverage_;
  TimeSpan span_;
  std::int64_t read_until_;
  std::vector<EventObserver*> observers_;
  Meanings meanings_;
  ExitReasons reasons_;
  TaskNames names_;
  std::deque<Thread> threads_;
  std::unordered_map<std::int32_t, Thread*> by_thread_;
  std::vector<HostCpu> cpus_;
  std::vector<std::vector<GuestSlot>> guests_;  // by machine and CPU
  std::int64_t now_ = 0;
  int open_gaps_ = 0;
  bool saw_gaps_ = false;
};

}  // namespace tsync
