#include "host/model/tasks.h"

namespace tsync {
namespace {

constexpr std::size_t kMostTasks = 1 << 17;
constexpr std::size_t kLongestComm = 15;

}  // namespace

Tasks::Tasks(const Recording& recording) : host_(recording.host()), living_(recording.files().size()) {
  for (const char* name : {"", "<idle>", "", "", ""})
    tasks_.push_back(std::make_unique<Task>(Task{.names = {name}}));
  if (host_ == nullptr) return;
  for (const ProcessInfo& process : host_->file().annex().processes) {
    for (const auto thread : process.threads) processes_[Pid{thread}] = &process;
  }
}

TaskId Tasks::add(Task task) {
  const auto id = static_cast<TaskId>(tasks_.size());
  if (tasks_.size() >= kMostTasks && task.owner.vm == nullptr) {
    if (const auto found = by_name_.find({task.machine, task.name()}); found != by_name_.end())
      return found->second;
    by_name_[{task.machine, task.name()}] = tasks_.size() < 2 * kMostTasks ? id : TaskId::kUnknown;
    task.pid = Pid::kUnknown;
  }
  if (tasks_.size() >= 2 * kMostTasks) {
    by_name_.erase({task.machine, task.name()});
    return TaskId::kUnknown;
  }
  tasks_.push_back(std::make_unique<Task>(std::move(task)));
  return id;
}

Task Tasks::first_sight(const MachineFile& file, Pid pid) const {
  Task task{.kind = Task::Kind::kThread,
            .names = {std::string(file.task_name(pid))},
            .machine = &file.machine(),
            .pid = pid};
  if (task.machine != host_) return task;
  if (const ThreadOwner* owner = host_->owner_of(pid)) task.owner = *owner;
  if (const auto found = processes_.find(pid); found != processes_.end()) {
    task.process = Pid{found->second->pid};
    task.cgroup = found->second->cgroup;
  }
  return task;
}

Tasks::Living& Tasks::living(const MachineFile& file, Pid pid) {
  PidMap<Living>& all = living_[file.index()];
  if (Living* known = all.find(pid)) return *known;
  if (all.size() >= 4 * kMostTasks) all = {};
  return all[pid] = {add(first_sight(file, pid))};
}

TaskId Tasks::current(const MachineFile& file, Pid pid) {
  return pid > Pid::kIdle ? living(file, pid).id : pid == Pid::kIdle ? TaskId::kIdle : TaskId::kUnknown;
}

TaskId Tasks::switched_in(const MachineFile& file, Pid pid, std::string_view name) {
  if (pid <= Pid::kIdle) return current(file, pid);
  Living& known = living(file, pid);
  const bool had_run = std::exchange(known.has_run, true);
  name = name.substr(0, kLongestComm);
  Task& task = *tasks_[raw(known.id)];
  if (name.empty() || name == task.name() || task.kind != Task::Kind::kThread) return known.id;
  if (task.pid == pid && (!had_run || task.owner.vm != nullptr)) {
    task.names.back() = name;  // the file's list has only the last name
    return known.id;
  }
  return known.id = add(
             {.kind = Task::Kind::kThread, .names = {std::string(name)}, .machine = task.machine, .pid = pid});
}

void Tasks::rename(TaskId id, std::string_view name) {
  constexpr std::size_t kMostNames = 4;
  Task& task = *tasks_[raw(id)];
  name = name.substr(0, kLongestComm);
  if (task.pid <= Pid::kIdle || name.empty() || name == task.name()) return;
  if (task.names.size() == kMostNames) task.names.erase(task.names.begin());
  task.names.emplace_back(name);
}

void Tasks::born(const MachineFile& file, Pid pid, std::string_view name, TaskId parent, bool same_process,
                 HostTime time) {
  if (pid <= Pid::kIdle) return;
  const Task& maker = (*this)[parent];
  Task task = first_sight(file, pid);
  if (!name.empty()) task.names = {std::string(name.substr(0, kLongestComm))};
  task.birth = time;
  task.process = same_process ? maker.process : pid;
  task.cgroup = maker.cgroup;
  if (same_process && task.owner.vm != maker.owner.vm && maker.owner.vm != nullptr)
    task.owner = {maker.owner.vm};
  if (!same_process && !task.owner.vcpu && task.owner.vm != nullptr && task.owner.vm->process != pid)
    task.owner = {};
  living_[file.index()][pid] = {add(std::move(task))};
}

void Tasks::first_woken(const MachineFile& file, Pid pid, HostTime time) {
  const Living* known = living_[file.index()].find(pid);
  if (pid <= Pid::kIdle || (known != nullptr && !known->has_run)) return;
  Task task = first_sight(file, pid);
  task.birth = time;
  living_[file.index()][pid] = {add(std::move(task))};
}

void Tasks::attach(TaskId id, std::string_view cgroup) {
  constexpr std::size_t kLongestPath = 512;
  if (is_thread(id) && cgroups_.size() < kMostTasks / 8)
    tasks_[raw(id)]->cgroup = *cgroups_.emplace(cgroup.substr(0, kLongestPath)).first;
}

}  // namespace tsync
