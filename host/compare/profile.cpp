#include "host/compare/profile.h"

#include "common/base/text.h"
#include "host/analysis/tally.h"
#include "host/render/words.h"
#include "host/why/why.h"

namespace tsync {
namespace {

class Profiler : public Observer {
 public:
  Profiler(const Model& model, Profile& profile) : model_(model), profile_(profile) {}

  void on_span(const Vcpu& vcpu, const StateSpan& span) override {
    grown_to(vcpus_, vcpu.id).states.in(span.state) += span.time.length();
  }
  void on_exit(const Vcpu& vcpu, const VcpuExit& exit) override {
    ++grown_to(vcpus_, vcpu.id).exits[exit.reason];
  }

  void on_stall(const Vcpu& vcpu, const Stall& stall) override {
    if (model_.unit().reaches(stall.time.length(), std::chrono::milliseconds(1)) && !stall.harmless())
      profile_.vms[vcpu.vm->name].stalls.add(stall.time.length().count);
  }

  void on_task(const Machine& machine, CpuId cpu, HostTime time, TaskId task) override {
    const auto [before, since] = std::exchange(grown_to(grown_to(cpus_, machine.index), cpu), {task, time});
    if (model_.tasks().is_thread(before)) ran_.add(before, time - since, TaskId::kUnknown);
  }

  void on_end() override {
    for (const Machine* machine : model_.recording().machines()) {
      const std::size_t cpus = grown_to(cpus_, machine->index).size();
      if (cpus > 0) profile_.traced.push_back(machine->name);
      for (std::uint32_t cpu = 0; cpu < cpus; ++cpu)
        on_task(*machine, CpuId{cpu}, model_.span().last, TaskId::kUnknown);
    }
    for (const auto& [id, ran] : ran_.largest(SIZE_MAX)) {
      if (!model_.tasks().is_thread(id)) continue;
      const TaskRef task = TaskRef::to(model_, id);
      profile_.loads.push_back({model_.tasks()[id].machine->name, task.comm.value_or(""), task.vm.value_or(""),
                                std::string(why::unit_of(task.cgroup)), ran});
    }
    for (const Vcpu* vcpu : model_.vcpus())
      add(*vcpu, grown_to(vcpus_, vcpu->id), profile_.vms[vcpu->vm->name]);
  }

 private:
  struct OfVcpu {
    StateTimes states{};
    std::map<ExitId, std::uint64_t> exits;
  };

  void add(const Vcpu& vcpu, const OfVcpu& own, Profile::OfVm& vm) const {
    ++vm.vcpus;
    for (std::size_t state = 0; state < own.states.size(); ++state) vm.states[state] += own.states[state];
    for (const auto& [reason, count] : own.exits) {
      if (reason != ExitId::kProbe) vm.exits[printable(model_.reasons().name(reason))] += count;
    }
    for (const ThreadSample& sample : model_.host().file().annex().samples) {
      if (sample.thread == raw(vcpu.thread) && !sample.allowed_cpus.empty())
        vm.pinning[raw(vcpu.number)] = printable(sample.allowed_cpus.substr(0, 200));
    }
  }

  const Model& model_;
  Profile& profile_;
  std::vector<OfVcpu> vcpus_;
  std::vector<std::vector<std::pair<TaskId, HostTime>>> cpus_;  // by machine
  Tally<TaskId> ran_;
};

}  // namespace

std::optional<HostDuration> Profile::load_of(const why::Party& party) const {
  if (!contains(traced, party.machine)) return std::nullopt;
  HostDuration ran;
  for (const Load& load : loads) {
    const bool is_same =
        party.task.vm ? load.vm == *party.task.vm : load.comm == party.task.comm || load.unit == party.unit;
    if (load.machine == party.machine && is_same) ran += load.ran;
  }
  return ran;
}

Profile profile_of(const Recording& recording, const std::string& guest) {
  recording.require_one_timeline();
  if (const std::string lack = Why::lack_in(recording); !lack.empty()) throw Error(lack);
  Model model(recording);
  Profile profile{.span = model.span().length(), .has_exits = model.coverage().runs};
  if (profile.span.count <= 0) fail("it holds no time to compare");
  Why why(model, {.guest = guest, .all = true});
  Profiler profiler(model, profile);
  model.run({&why, &profiler});

  why::Result result = why.result();
  put_in_words(result, model.unit());
  for (why::Finding& finding : result.findings)
    profile.vms[finding.guest].findings.push_back(std::move(finding));
  std::erase_if(profile.vms, [&](const auto& each) { return !guest.empty() && each.first != guest; });
  profile.blind_spots = std::move(result.blind_spots);
  profile.worst = result.worst;
  return profile;
}

}  // namespace tsync
