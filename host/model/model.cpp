#include "host/model/model.h"

#include "common/base/cpus.h"
#include "common/base/text.h"
#include "common/base/units.h"

// The model's set-up and questions. model_events.cpp has what each event does.
namespace tsync {
namespace {

HostTime in_range(HostTime time) { return {std::clamp<std::int64_t>(time.count, 0, kMaxStamp)}; }

}  // namespace

Model::Model(const Recording& recording, TimeSpan range, Veil veil)
    : recording_(recording),
      host_(recording.required_host()),
      veil_(std::move(veil)),
      coverage_(host_.file()),
      read_until_(range.last),
      tasks_(recording),
      guests_(recording.files().size()),
      quotas_(host_.cpu_count()) {
  const TimeSpan covered = whole_span_of(host_.file()) & range;
  span_ = {in_range(covered.first), in_range(covered.last)};
}

void Model::set_up(bool follow_waits) {
  if (follow_waits) shortest_wait_ = unit().of(std::chrono::microseconds(500)).value_or(HostDuration{});
  for (const auto& file : recording_.files())
    machines_.emplace_back(*file, tasks_, static_cast<MachineModel::Listener&>(*this), shortest_wait_);
  for (const HostedVm& vm : host_.vms) {
    for (std::size_t i = 0; vm.recorded && i < vm.vcpus.size(); ++i) add_vcpu(vm.vcpus[i].second);
  }
  for (const Guest& guest : recording_.guests()) {
    for (const Guest::Part& part : guest.parts) {
      if (!veil_.shows(guest.name)) continue;
      const HostTime end = span_of(*part.file).last;
      auto& slots = guests_[part.file->index()];
      slots.resize(part.file->header().cpu_count);
      for (std::uint32_t cpu = 0; cpu < slots.size(); ++cpu) {
        slots[cpu].cpu.file = part.file;
        slots[cpu].cpu.number = CpuId{cpu};
        slots[cpu].cpu.trace_end = end;
        const Scheduler::Thread* thread =
            cpu < part.threads.size() ? machines_[0].scheduler().find(part.threads[cpu]) : nullptr;
        if (thread != nullptr && thread->tag) slots[cpu].tracker = &trackers_[*thread->tag];
      }
    }
  }
}

VcpuTracker& Model::add_vcpu(Pid thread) {
  if (trackers_.size() >= 2 * kMaxCpus)
    fail("the trace has more than {} vCPUs; it may be damaged", 2 * kMaxCpus);
  const TaskId task = tasks_.current(host_.file(), thread);
  ThreadOwner owner = tasks_[task].owner;
  if (owner.vm == nullptr) owner.vm = &unlisted_vms_.emplace_back(HostedVm{fmt::format("vm@{}", raw(thread))});
  if (!owner.vcpu)
    owner.vcpu = CpuId{vcpu_number_in(tasks_[task].name()).value_or(0)};  // one that was plugged in
  if (tasks_.is_thread(task)) tasks_.adopt(task, owner);

  const auto index = static_cast<std::uint32_t>(trackers_.size());
  const Vcpu added{VcpuId{index}, owner.vm, *owner.vcpu, thread, task, veil_.shows(owner.vm->name)};
  wakings_.emplace_back();
  return trackers_.emplace_back(added, machines_[0].scheduler().tag(thread, index), machines_[0], tasks_, span_,
                                static_cast<VcpuTracker::Surroundings&>(*this));
}

void Model::read_all(Timeline& timeline, const std::function<void(const Batch&)>& take) {
  for (Batch batch; timeline.next(batch);) take(batch);
}

void Model::recall_tasks(const std::vector<std::string>& machines) {
  const auto tells_of_tasks = [](const auto& file) {
    return has_role(*file, Role::kNewTask) || has_role(*file, Role::kRename) || has_role(*file, Role::kAttach);
  };
  if (std::none_of(recording_.files().begin(), recording_.files().end(), tells_of_tasks)) return;
  Selection news = Selection::skimming(events_of({Role::kNewTask, Role::kRename, Role::kAttach}), start_);
  news.machines = machines;
  Timeline(recording_, news).for_each([this](const Event& event) {
    machines_[event.file().index()].recall(event, meanings_.of(event));
  });
}

void Model::run(std::vector<Observer*> observers, const Reader& reader) {
  observers_ = std::move(observers);
  set_up(std::any_of(observers_.begin(), observers_.end(),
                     [](const Observer* each) { return each->needs_waits(); }));
  Selection selection{.range = {start_, read_until_}};
  for (const Machine* machine : recording_.machines()) {
    if (veil_.hides_any() && (machine == &host_ || veil_.shows(machine->name)))
      selection.machines.push_back(machine->name);
  }
  if (start_ != HostTime::min() && past_ == Past::kRecalled) recall_tasks(selection.machines);
  Timeline timeline(recording_, selection);
  for (const Stream* stream : timeline.streams_at_gaps())
    machines_[stream->file->index()].begin_gap(now_, stream->cpu);
  reader(timeline, [this](const Batch& batch) {
    constexpr std::size_t kAhead = 12;  // another core unpacked them
    for (std::size_t i = 0; i < batch.events.size(); ++i) {
      if (i + kAhead < batch.events.size()) __builtin_prefetch(batch.events[i + kAhead].data);
      if (batch.events[i].ts <= span_.last) take(batch.events[i]);
    }
  });
  now_ = span_.last;
  for (VcpuTracker& tracker : trackers_) {
    tracker.finish();
    end_waking(tracker, TaskId::kIdle);
  }
  for (MachineModel& machine : machines_) {
    if (shortest_wait_) machine.finish(std::min(now_, whole_span_of(machine.file()).last));
  }
  for (Observer* observer : observers_) observer->on_end();
}

std::vector<const Vcpu*> Model::vcpus() const {
  std::vector<const Vcpu*> shown;
  for (const VcpuTracker& tracker : trackers_) {
    if (tracker.vcpu.shown) shown.push_back(&tracker.vcpu);
  }
  return shown;
}

TaskId Model::as_shown(TaskId id) const {
  if (!veil_.hides_any()) return id;
  const Task& task = tasks_[id];
  if (task.machine != &host_ || task.kind == Task::Kind::kQuota) return id;
  if (task.owner.vm != nullptr) return veil_.shows(task.owner.vm->name) ? id : TaskId::kHiddenVm;
  if (vcpu_number_in(task.name())) return TaskId::kHiddenVm;
  return veil_.shows_host() ? id : TaskId::kHiddenTask;
}

const Vcpu* Model::vcpu_of(const MachineFile& guest, CpuId cpu) const {
  const auto& slots = guests_[guest.index()];
  return raw(cpu) < slots.size() && slots[raw(cpu)].tracker != nullptr ? &slots[raw(cpu)].tracker->vcpu
                                                                       : nullptr;
}

const Vcpu* Model::vcpu_of(const Event& event) const {
  if (event.of_guest()) return vcpu_of(event.file(), event.cpu());
  const Scheduler::Thread* thread = machines_[0].scheduler().cpu(event.cpu()).running;
  if (thread == nullptr || !thread->tag || thread->pid != event.pid()) return nullptr;
  return trackers_[*thread->tag].vcpu.shown ? &trackers_[*thread->tag].vcpu : nullptr;
}

const Vcpu* Model::vcpu_with(Pid host_thread) const {
  const Scheduler::Thread* thread = machines_[0].scheduler().peek(host_thread);
  return thread != nullptr && thread->tag && trackers_[*thread->tag].vcpu.shown ? &trackers_[*thread->tag].vcpu
                                                                                : nullptr;
}

std::string_view Model::function_at(const Vcpu& vcpu, std::uint64_t address) const {
  if (vcpu.vm->guest == nullptr) return kNoFunction;
  const GuestCpu* cpu = trackers_[raw(vcpu.id)].guest_cpu;
  const MachineFile& file = cpu != nullptr ? *cpu->file : *vcpu.vm->guest->files[0];
  if (const Symbol* symbol = file.symbols().find(address)) return symbol->name;
  const bool is_low = file.header().layout.long_size == 8 && address >> 63 == 0;
  return is_low && address != 0 ? "(user space)" : kNoFunction;
}

TaskId Model::guest_task_on(const Vcpu& vcpu) const {
  const GuestCpu* cpu = trackers_[raw(vcpu.id)].guest_cpu;
  return cpu != nullptr && now_ <= cpu->trace_end ? cpu->task() : TaskId::kUnknown;
}

std::optional<HostDuration> Model::sync_bound(const Vcpu& vcpu) const {
  const GuestCpu* cpu = trackers_[raw(vcpu.id)].guest_cpu;
  return cpu != nullptr ? cpu->bound() : std::nullopt;
}

std::vector<std::string> Model::notes() const {
  std::vector<std::string> notes = coverage_.notes();
  const auto run_up = unit().of(kShortestRunUp);
  if (!machines_.empty() &&
      machines_[0].scheduler().gaps().anywhere_since(run_up ? span_.first - *run_up : HostTime::min()))
    notes.emplace_back("the host lost events, and what those may hide counts as unknown");
  if (host_.file().trace().cut_short())
    notes.emplace_back("the host's file is cut short, and may lack whole CPUs");
  for (const Guest& guest : recording_.guests()) {
    if (veil_.shows(guest.name) && !guest.parts[0].knows_threads())
      notes.push_back(guest.name + "'s vCPU threads are not known; give them with --threads");
  }
  if (!veil_.hides_any()) notes.insert(notes.end(), recording_.notes().begin(), recording_.notes().end());
  return notes;
}

}  // namespace tsync
