#pragma once

#include <functional>

#include "host/model/vcpu_tracker.h"
#include "host/timeline/timeline.h"

namespace tsync {

// Hears nothing of the machines that are veiled, but for the host's events and tasks.
class Observer {
 public:
  virtual ~Observer() = default;

  // Whether it needs on_wait, and the waits in stalls, which take following every thread.
  virtual bool needs_waits() const { return false; }

  // Each vCPU's spans come in order. A stall may come a little after them, once its victim is known.
  virtual void on_span(const Vcpu&, const StateSpan&) {}
  virtual void on_stall(const Vcpu&, const Stall&) {}
  virtual void on_exit(const Vcpu&, const VcpuExit&) {}
  // A CPU of any machine runs this task from now on.
  virtual void on_task(const Machine&, CpuId, HostTime, TaskId) {}
  // A wait of a task of any machine has ended.
  virtual void on_wait(const WaitRef&) {}
  // After the model has taken the event in.
  virtual void on_event(const Event&, const Meaning&) {}
  virtual void on_end() {}
};

// What ran where, on the host and in the guests, from one pass over the timeline. Every vCPU's spans cover
// the host's trace exactly, as far as that lies in `range`. Memory does not grow with the number of events.
class Model : private MachineModel::Listener, private VcpuTracker::Surroundings {
 public:
  // Throws without the host's file.
  explicit Model(const Recording& recording, TimeSpan range = TimeSpan::all(), Veil veil = {});

  // Hands each of the timeline's batches to `take`, and may use them too.
  using Reader = std::function<void(Timeline& timeline, const std::function<void(const Batch&)>& take)>;
  static void read_all(Timeline& timeline, const std::function<void(const Batch&)>& take);

  static constexpr std::chrono::seconds kShortestRunUp{1};
  // Before the run. It reads from the very start unless it is given a time from run_up_for(). Of what came
  // before that, it then recalls only who the tasks are.
  enum class Past { kRecalled, kIgnored };
  void start_at(HostTime time, Past past = Past::kRecalled) { std::tie(start_, past_) = std::pair(time, past); }

  // Once.
  void run(std::vector<Observer*> observers, const Reader& reader = read_all);

  const Recording& recording() const { return recording_; }
  const Host& host() const { return host_; }
  const Veil& veil() const { return veil_; }
  TimeUnit unit() const { return recording_.unit(); }
  TimeSpan span() const { return span_; }
  const Coverage& coverage() const { return coverage_; }
  const ExitReasons& reasons() const { return reasons_; }
  const Tasks& tasks() const { return tasks_; }
  // What limits the results of any observer.
  std::vector<std::string> notes() const;

  // Those that are shown. More may appear during the run.
  std::vector<const Vcpu*> vcpus() const;
  const Vcpu& vcpu(VcpuId id) const { return trackers_[raw(id)].vcpu; }
  // The task, or its pseudonym.
  TaskId as_shown(TaskId host_task) const override;

  // These are for the run, and tell of its present moment.
  const MachineModel& machine_of(const MachineFile& file) const { return machines_[file.index()]; }
  TaskId task_of(const Event& event) const {
    return machine_of(event.file()).scheduler().cpu(event.cpu()).task;
  }
  // The vCPU that logged a guest's event, or whose thread logged a host's. Null if none is known.
  const Vcpu* vcpu_of(const Event& event) const;
  const Vcpu* vcpu_of(const MachineFile& guest, CpuId cpu) const;
  const Vcpu* vcpu_with(Pid host_thread) const;
  // The guest kernel's function at that address.
  static constexpr std::string_view kNoFunction = "(unknown)";
  std::string_view function_at(const Vcpu& vcpu, std::uint64_t address) const;
  // The span that it is in, which later events may yet overturn.
  const StateSpan& present_span(const Vcpu& vcpu) const { return trackers_[raw(vcpu.id)].open_span(); }
  HostTime left_guest(const Vcpu& vcpu) const { return trackers_[raw(vcpu.id)].left_guest(); }
  TaskId present_task(Pid host_thread) const { return tasks_.known(host_.file(), host_thread); }
  HostTime now() const { return now_; }
  TaskId guest_task_on(const Vcpu& vcpu) const;
  std::optional<HostDuration> sync_bound(const Vcpu& vcpu) const;

 private:
  struct GuestSlot {
    GuestCpu cpu;
    VcpuTracker* tracker = nullptr;
  };
  // Stalls of a vCPU whose guest was idle. They held up the task that it was woken for, if there turns out to
  // be one.
  struct Waking {
    std::vector<Stall> stalls;
    bool from_halt = false;
  };

  void cpu_changed(MachineModel& machine, CpuId cpu) override;
  void waited(const WaitRef& wait) override;
  void tagged_moved(Scheduler::Thread& thread, const Scheduler::Stay& left, Scheduler::Trust trust) override;
  void interrupts_changed(const MachineModel& machine, CpuId cpu) override;
  TaskId holder_for(const VcpuTracker& tracker, CpuId cpu) override;
  void tell(VcpuTracker& tracker, const StateSpan& span) override;
  void tell(VcpuTracker& tracker, Stall& stall) override;
  void tell(VcpuTracker& tracker, const VcpuExit& exit) override;

  void set_up(bool follow_waits);
  VcpuTracker& add_vcpu(Pid thread);
  void recall_tasks(const std::vector<std::string>& machines);
  void take(const Event& event);
  void take_kvm(const Event& event, const Meaning& meaning);
  void take_throttle(const Event& event, const Meaning& meaning);
  void refresh_queue(CpuId cpu);
  TaskId task_held_up(const VcpuTracker& tracker, const Stall& stall) const;
  void deliver(const VcpuTracker& tracker, const Stall& stall);
  void end_waking(const VcpuTracker& tracker, TaskId woken_for);

  const Recording& recording_;
  const Host& host_;
  Veil veil_;
  Coverage coverage_;
  TimeSpan span_;
  HostTime start_ = HostTime::min();
  Past past_ = Past::kRecalled;
  HostTime read_until_;
  std::optional<HostDuration> shortest_wait_;
  std::vector<Observer*> observers_;
  Meanings meanings_;
  ExitReasons reasons_;
  Tasks tasks_;
  std::deque<MachineModel> machines_;  // by file
  std::deque<HostedVm> unlisted_vms_;
  std::deque<VcpuTracker> trackers_;
  std::vector<Waking> wakings_;                       // by vCPU
  std::vector<std::vector<GuestSlot>> guests_;        // by file and CPU
  std::vector<std::vector<const CpuQuota*>> quotas_;  // by host CPU: those that are used up there
  HostTime now_;
};

}  // namespace tsync
