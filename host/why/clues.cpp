#include "host/why/clues.h"

#include "common/base/grow.h"

namespace tsync::why {

void Clues::add(const Event& event, Kind kind, std::uint64_t number, Place::Kind place) {
  // By the time of its switch, a thread that stops has left its CPU.
  const Vcpu* vcpu = kind == Kind::kStop ? model_.vcpu_with(event.pid()) : model_.vcpu_of(event);
  if (vcpu == nullptr || vcpu->thread != event.pid()) return;
  OfVcpu& own = grown_to(vcpus_, vcpu->id);
  Clue& last = own.ring[own.latest];
  const bool repeats = kind != Kind::kPlace && kind != Kind::kFault && last.kind == kind &&
                       last.number == number && last.time.last >= model_.left_guest(*vcpu);
  if (repeats) return void(last.time.last = event.ts);
  own.latest = (own.latest + 1) % own.ring.size();
  own.ring[own.latest] = {{event.ts, event.ts}, kind, place, number};
}

void Clues::take_exit(const Event& event, const Meaning& meaning) {
  const Vcpu* vcpu = model_.vcpu_of(event);
  if (vcpu == nullptr) return;
  const ExitKind kind = model_.reasons().kind(model_.present_span(*vcpu).reason);
  if (kind == ExitKind::kPort && meaning.number(event, 3) != 0)
    add(event, Kind::kPlace, ExitReasons::port_of(event, meaning), Place::Kind::kPort);
  if (kind == ExitKind::kPageFault && !ExitReasons::faults_on_device(event, meaning))
    add(event, Kind::kFault, ExitReasons::writes_protected_page(event, meaning) ? 1 : 0);
}

void Clues::take_memory_work(const Event& event, Role role) {
  constexpr std::chrono::milliseconds kOneJob(100);
  add(event, Kind::kMemory, raw(role));
  const TaskId task = model_.task_of(event);
  const auto note = [&](Work& work) {
    work = {event.ts, work.role == Role::kNone || model_.unit().reaches(event.ts - work.time, kOneJob)
                          ? role
                          : std::min(role, work.role)};
  };
  note(grown_to(tasks_, task));
  if (model_.tasks()[task].name().starts_with("kworker/")) note(workers_);
}

void Clues::take_host(const Event& event, const Meaning& meaning) {
  constexpr std::int64_t kStoppedOrTraced = 4 | 8;
  constexpr std::int64_t kWaitBitset = 9;  // as glibc waits for a condition; for a mutex it uses 0
  constexpr std::size_t kMostFrozen = 64;
  const auto number = [&] { return static_cast<std::uint64_t>(meaning.number(event, 0)); };
  switch (meaning.role) {
    case Role::kKvmExit:
      return take_exit(event, meaning);
    case Role::kPortAccess:
      return add(event, Kind::kPlace, number(), Place::Kind::kPort);
    case Role::kMemoryAccess:
      return add(event, Kind::kPlace, number(), Place::Kind::kAddress);
    case Role::kMsrAccess:
      return add(event, Kind::kPlace, number(), Place::Kind::kMsr);
    case Role::kUserspaceExit:
      if (meaning.number(event, 1) != -EINTR) return;

      return add(event, Kind::kSignal);
    case Role::kSwitch:
      if ((meaning.number(event, 1) & kStoppedOrTraced) != 0) add(event, Kind::kStop);
      return;
    case Role::kFutex:
      if ((number() & 0x7f) == kWaitBitset) add(event, Kind::kCondition);
      return;
    case Role::kSplitLock:
      return add(event, Kind::kSplitLock);
    case Role::kDirtyLog:
      return void(dirty_logs_[model_.tasks()[model_.task_of(event)].owner.vm] = event.ts);
    case Role::kFrozen:
      if (frozen_.size() == kMostFrozen) frozen_.erase(frozen_.begin());
      if (meaning.number(event, 1) != 0) frozen_.emplace_back(meaning.text(event, 0), event.ts);
      return;
    default:
      if (meaning.role >= Role::kOverHigh && meaning.role <= Role::kFirstTouch)
        take_memory_work(event, meaning.role);
  }
}

void Clues::take_guest(const Event& event, const Meaning& meaning) {
  constexpr std::size_t kMostTimers = 1 << 16;  // cancelled ones stay until they start again
  const bool after_gap = meaning.role == Role::kMissed;
  if ((meaning.role < Role::kTimerStart || meaning.role > Role::kTimerExit) && !after_gap) return;
  auto& timers = grown_to(timers_, event.file().index());
  if (after_gap || timers.size() == kMostTimers) timers.clear();
  if (meaning.role == Role::kTimerStart)
    return void(timers[meaning.number(event, 0)] = {event.ts, meaning.number(event, 1)});
  const Vcpu* vcpu = model_.vcpu_of(event);
  if (vcpu == nullptr) return;
  auto& due = grown_to(vcpus_, vcpu->id).timer_due;
  due.reset();
  const auto timer = meaning.role == Role::kTimerEntry ? timers.find(meaning.number(event, 0)) : timers.end();
  if (timer == timers.end() || timer->second.expires == 0 ||
      model_.machine_of(event.file()).scheduler().gaps().anywhere_since(timer->second.started))
    return;
  const HostDuration late =
      HostDuration{meaning.number(event, 1)} - HostDuration{std::exchange(timer->second.expires, 0)};
  due = event.ts - std::max(std::min(late, event.ts - timer->second.started), HostDuration{});
}

Seen Clues::of(const Vcpu& vcpu, TimeSpan during) const {
  Seen seen;
  if (raw(vcpu.id) >= vcpus_.size()) return seen;
  const OfVcpu& own = vcpus_[raw(vcpu.id)];
  for (std::size_t back = 0; back < own.ring.size(); ++back) {
    const Clue& clue = own.ring[(own.latest - back) % own.ring.size()];
    if (clue.time.last < during.first) break;
    if (clue.time.first > during.last) continue;
    switch (clue.kind) {
      case Kind::kPlace:
        seen.place = {clue.place, clue.number};
        break;
      case Kind::kMemory:
        if (seen.memory == Role::kNone || clue.number < raw(seen.memory))
          seen.memory = static_cast<Role>(clue.number);
        break;
      case Kind::kFault:
        seen.faulted = seen.place.kind != Place::Kind::kAddress;
        seen.wrote_protected_page = clue.number != 0;
        break;
      case Kind::kSplitLock:
        seen.split_lock = true;
        break;
      case Kind::kSignal:
        seen.signalled = true;
        break;
      case Kind::kCondition:
        seen.awaited_condition = true;
        break;
      case Kind::kStop:
        seen.stopped = true;
    }
  }
  return seen;
}

std::string_view Clues::kind_of(Role work) const {
  constexpr std::array kKinds = {"memory.high",    "swap_in",        "reclaim",       "compaction",
                                 "numa_balancing", "page_migration", "copy_on_write", "first_touch"};
  return work == Role::kNone ? "" : kKinds.at(raw(work) - raw(Role::kOverHigh));
}

std::string_view Clues::memory_kind(const Vcpu& vcpu, const Seen& seen, TimeSpan during) const {
  constexpr std::chrono::seconds kLongestPass(30);  // of a migration over the VM's memory
  if (seen.memory != Role::kNone) return kind_of(seen.memory);
  const auto logged = dirty_logs_.find(vcpu.vm);
  return seen.wrote_protected_page && logged != dirty_logs_.end() &&
                 !model_.unit().reaches(during.first - logged->second, kLongestPass)
             ? "dirty_logging"
             : "";
}

std::string_view Clues::memory_work(TaskId task, HostTime since, HostTime until) const {
  return raw(task) < tasks_.size() && tasks_[raw(task)].time >= since && tasks_[raw(task)].time <= until
             ? kind_of(tasks_[raw(task)].role)
             : "";
}

std::string_view Clues::workers_memory_work(HostTime since) const {
  return workers_.time >= since ? kind_of(workers_.role) : "";
}

bool Clues::frozen_since(const Vcpu& vcpu, HostTime since) const {
  for (const auto& [cgroup, time] : frozen_) {
    const auto holds = [&path = cgroup](std::string_view own) {
      return (std::string(own) + "/").starts_with(path + "/");
    };
    const TaskId leader = model_.present_task(vcpu.vm->process);
    if (time >= since && (holds(model_.tasks()[vcpu.task].cgroup) || holds(model_.tasks()[leader].cgroup)))
      return true;
  }
  return false;
}

}  // namespace tsync::why
