#include "host/model/run_up.h"

#include <map>
#include <set>
#include <tuple>
#include <unordered_map>
#include <unordered_set>

#include "common/base/grow.h"

namespace tsync {
namespace {

// Watches a trial for anything in the range that began before the run-up did.
class Doubts : public Observer {
 public:
  explicit Doubts(const Model& model) : model_(model), files_(model.recording().files().size()) {}

  bool needs_waits() const override { return true; }

  void on_event(const Event& event, const Meaning& meaning) override {
    Known& known = files_[event.file().index()];
    const bool in_range = event.ts >= model_.span().first;
    if (!in_range) grown_to(known.cpus, event.cpu()).logged = true;
    switch (meaning.role) {
      case Role::kSwitch:
        return take_switch(event, meaning, known);
      case Role::kWaking:
      case Role::kWakeup:
      case Role::kBirth:
        return void(known.met.try_emplace(meaning.pid(event, 0), event.ts));
      case Role::kKvmEntry:
        return note_run(event);
      case Role::kTimerStart:
      case Role::kAsyncFault:
        return void(known.begun.insert(meaning.number(event, 0)));
      case Role::kTimerEntry:
      case Role::kAsyncFaultOver:
        // One that ended in the run-up could have begun again only since.
        if (!known.begun.insert(meaning.number(event, 0)).second || !in_range || found_) return;
        found_ =
            has_role(event.file(), meaning.role == Role::kTimerEntry ? Role::kTimerStart : Role::kAsyncFault);
        return;
      default:
        return;
    }
  }

  // The priority of what holds a CPU is known only from a switch.
  void on_span(const Vcpu&, const StateSpan& span) override {
    found_ = found_ || (is_runnable(span.state) && !grown_to(files_[0].cpus, span.host_cpu).switched);
  }

  // Its waker may have been waiting since before the run-up.
  void on_stall(const Vcpu&, const Stall& stall) override {
    for (const Wait* wait = stall.sleep.get(); wait != nullptr; wait = wait->cause.get()) {
      const auto& met = files_[wait->file->index()].met;
      const auto waker = met.find(model_.tasks()[wait->other].pid);
      found_ = found_ ||
               (waker != met.end() && waker->second > wait->span.first && !model_.tasks()[wait->other].birth);
    }
  }

  // Once the run-up is over.
  bool any() {
    for (const Vcpu* vcpu : model_.vcpus()) found_ = found_ || !ran_.contains(vcpu->id);
    for (const auto& file : model_.recording().files()) {
      const bool is_guest = file->machine().as_guest() != nullptr;
      if (is_guest && (!model_.veil().shows(file->machine().name) || !file->has_sync())) continue;
      for (const Stream& stream : streams_of(*file)) {
        const Cpu& cpu = grown_to(files_[file->index()].cpus, stream.cpu);
        found_ = found_ || !cpu.logged ||
                 (is_guest && !cpu.was_fair && model_.machine_of(*file).coverage().switches);
      }
    }
    return found_;
  }

 private:
  struct Cpu {
    bool logged = false;
    bool switched = false;
    bool was_fair = false;  // in the run-up, so that no task has been starved there throughout
  };
  struct Known {
    std::vector<Cpu> cpus;
    std::unordered_map<Pid, HostTime> met;
    std::unordered_set<std::int64_t> begun;  // timers, and faults
  };

  void take_switch(const Event& event, const Meaning& meaning, Known& known) {
    constexpr std::int64_t kLeastRealTime = 99;
    const bool in_range = event.ts >= model_.span().first;
    const Pid next = meaning.pid(event, 2);
    const std::int64_t priority = meaning.number(event, 6);  // 0 in a format that has none
    Cpu& cpu = grown_to(known.cpus, event.cpu());
    cpu.switched = true;
    cpu.was_fair =
        cpu.was_fair ||
        (!in_range && (priority > kLeastRealTime || (priority == 0 && meaning.number(event, 5) == 0)));
    known.met.try_emplace(meaning.pid(event, 0), HostTime::min());
    if (known.met.try_emplace(next, event.ts).second && in_range && next > Pid::kIdle) found_ = true;
    if (!event.of_guest() && !model_.coverage().runs)
      note_run(event, model_.machine_of(event.file()).scheduler().peek(next));
  }

  void note_run(const Event& event, const Scheduler::Thread* thread = nullptr) {
    if (event.ts >= model_.span().first || event.of_guest()) return;
    if (thread != nullptr && thread->tag) ran_.insert(VcpuId{*thread->tag});
    if (const Vcpu* vcpu = model_.vcpu_of(event)) ran_.insert(vcpu->id);
  }

  const Model& model_;
  std::vector<Known> files_;
  std::set<VcpuId> ran_;  // in the run-up
  bool found_ = false;
};

// A request that never ends leaves no event in the range, so only a look at all before it finds one.
HostTime oldest_open_request(const Model& model) {
  constexpr std::size_t kMostOpen = 1 << 16;
  Selection requests =
      Selection::skimming(events_of({Role::kBlockIssue, Role::kBlockComplete}), model.span().first);
  for (const Guest& guest : model.recording().guests()) {
    if (model.veil().shows(guest.name) && has_role(*guest.files[0], Role::kBlockIssue))
      requests.machines.push_back(guest.name);
  }
  if (requests.machines.empty()) return HostTime::max();
  std::map<std::size_t, std::map<std::pair<std::int64_t, std::int64_t>, HostTime>>
      open;  // by machine, disk and sector
  Meanings meanings;
  Timeline(model.recording(), requests).for_each([&](const Event& event) {
    const Meaning& meaning = meanings.of(event);
    auto& own = open[event.machine().index];
    const std::pair key(meaning.number(event, 0), std::max<std::int64_t>(meaning.number(event, 1), 0));
    if (event.is_missed() || own.size() >= kMostOpen) own.clear();
    if (meaning.role == Role::kBlockIssue) own[key] = event.ts;
    if (meaning.role == Role::kBlockComplete) own.erase(key);
  });
  HostTime oldest = HostTime::max();
  for (const auto& [machine, own] : open) {
    for (const auto& [key, issued] : own) oldest = std::min(oldest, issued);
  }
  return oldest;
}

}  // namespace

HostTime run_up_for(const Model& model) {
  constexpr int kWorthwhile = 4;  // trials read the range too
  const TimeSpan range = model.span();
  const auto shortest = model.unit().of(Model::kShortestRunUp);
  const HostDuration before = range.first - span_of(model.host().file()).first;
  const auto pays = [&](HostDuration run_up) { return range.length() + run_up < before / kWorthwhile; };
  if (!shortest || !pays(*shortest)) return HostTime::min();
  const HostTime needed = std::min(range.first, oldest_open_request(model));
  for (HostDuration run_up = range.first - needed + *shortest; pays(run_up); run_up = run_up * 4) {
    Model trial(model.recording(), range, model.veil());
    trial.start_at(range.first - run_up, Model::Past::kIgnored);
    Doubts doubts(trial);
    trial.run({&doubts}, [&](Timeline& timeline, const auto& take) {
      for (Batch batch; timeline.next(batch);) {
        take(batch);
        if (trial.now() >= range.first && doubts.any()) return;
      }
    });
    if (!doubts.any()) return range.first - run_up;
  }
  return HostTime::min();
}

}  // namespace tsync
