#pragma once

#include <map>
#include <memory>
#include <tuple>

#include "host/model/pid_map.h"
#include "host/timeline/recording.h"

namespace tsync {

// Whatever can hold a CPU or a thread up. Unlike a pid, it is never given out again.
enum class TaskId : std::uint32_t {
  kUnknown,
  kIdle,
  kBlurred,     // the sync bound is too wide to tell
  kHiddenTask,  // these two are the pseudonyms
  kHiddenVm,
};

struct Task {
  enum class Kind : std::uint8_t { kNone, kThread, kInterrupt, kQuota };

  const std::string& name() const { return names.back(); }  // unescaped

  Kind kind = Kind::kNone;
  std::vector<std::string> names;  // the latest few, in order; a quota's is its cgroup
  const Machine* machine = nullptr;
  Pid pid = Pid::kUnknown;
  std::optional<HostTime> birth;  // none if it was born before the recording
  Pid process = Pid::kUnknown;
  std::string_view cgroup;  // empty if it is not known
  ThreadOwner owner;        // on the host, the VM that it works for
};

// The tasks of every machine. Past a limit, new ones are told apart by name alone.
class Tasks {
 public:
  explicit Tasks(const Recording& recording);

  const Task& operator[](TaskId id) const { return *tasks_[raw(id)]; }
  bool is_thread(TaskId id) const { return (*this)[id].kind == Task::Kind::kThread; }

  // Unlike that of the ids, it does not depend on where the reading began.
  auto lasting_order() const {
    return [this](TaskId a, TaskId b) {
      return std::tie((*this)[a].pid, (*this)[a].name(), a) < std::tie((*this)[b].pid, (*this)[b].name(), b);
    };
  }

  // The task that has the pid now.
  TaskId current(const MachineFile& file, Pid pid);
  TaskId known(const MachineFile& file, Pid pid) const {
    const Living* found = living_[file.index()].peek(pid);
    return found != nullptr ? found->id : TaskId::kUnknown;
  }
  // The same, as it gets a CPU. If its name has changed while it could not run, the pid has passed to another.
  TaskId switched_in(const MachineFile& file, Pid pid, std::string_view name);
  void rename(TaskId id, std::string_view name);
  void born(const MachineFile& file, Pid pid, std::string_view name, TaskId parent, bool same_process,
            HostTime time);
  // Unless `born` has just told of it.
  void first_woken(const MachineFile& file, Pid pid, HostTime time);
  void died(const MachineFile& file, Pid pid) { living_[file.index()].erase(pid); }
  void attach(TaskId id, std::string_view cgroup);
  void adopt(TaskId id, ThreadOwner owner) { tasks_[raw(id)]->owner = owner; }

  // One for each key. `name` is asked only for a new one.
  template <class Name>
  TaskId cause(Task::Kind kind, const Machine& machine, std::uint64_t key, Name name) {
    const auto [entry, fresh] = causes_.try_emplace(key * 31 + machine.index * 4 + raw(kind));
    if (fresh) entry->second = add({.kind = kind, .names = {name()}, .machine = &machine});
    return entry->second;
  }

 private:
  struct Living {
    TaskId id = TaskId::kUnknown;
    bool has_run = false;  // and so its name is sure
  };

  Living& living(const MachineFile& file, Pid pid);
  TaskId add(Task task);
  Task first_sight(const MachineFile& file, Pid pid) const;

  const Host* host_;
  std::vector<std::unique_ptr<Task>> tasks_;
  std::vector<PidMap<Living>> living_;  // by file
  std::unordered_map<Pid, const ProcessInfo*> processes_;
  std::unordered_map<std::uint64_t, TaskId> causes_;
  std::map<std::pair<const Machine*, std::string>, TaskId> by_name_;
  std::set<std::string, std::less<>> cgroups_;
};

}  // namespace tsync
