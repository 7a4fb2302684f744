// sibling_vcpu: one vCPU waited for another, for the answer to an IPI or for a spinlock. What that one lost
// meanwhile becomes this finding, whose chain leads on to it.

#include <map>

#include "common/base/grow.h"
#include "host/why/detector.h"

namespace tsync::why {
namespace {

class SiblingVcpus : public Detector {
 public:
  explicit SiblingVcpus(Desk& desk)
      : Detector(desk, {.host_events = {Role::kKvmEntry, Role::kIrqAccepted, Role::kHypercall},
                        .guest_events = {Role::kCallQueued, Role::kSwitch},
                        .spans = {VcpuState::kIdle},
                        .exits = true,
                        .waits = !desk.options.tasks.empty()}) {}

  void on_event(const Event& event, const Meaning& meaning) override {
    constexpr std::int64_t kKickCpu = 5;
    const Vcpu* vcpu = model_.vcpu_of(event);
    if (vcpu == nullptr) return;
    State& own = grown_to(states_, vcpu->id);
    if (meaning.role == Role::kKvmEntry) {
      if (!std::exchange(own.is_listed, true)) by_apic_[{vcpu->vm, meaning.number(event, 0)}] = vcpu;
    } else if (meaning.role == Role::kSwitch) {
      end_call(*vcpu);
    } else if (meaning.role == Role::kCallQueued) {
      if (!event.in_interrupt()) end_call(*vcpu);
      call(*vcpu, model_.vcpu_of(event.file(), meaning.cpu(event, 0)), event.ts);
    } else if (meaning.role == Role::kIrqAccepted) {
      if (!event.in_interrupt()) call(*vcpu, with_apic(*vcpu, meaning.number(event, 0)), event.ts);
    } else if (meaning.number(event, 0) == kKickCpu) {
      kick(*vcpu, with_apic(*vcpu, meaning.number(event, 1)), event.ts);
    }
  }

  // An IPI proves no wait. The sender must also be found, at the host's interrupts, where Linux waits for one.
  void on_exit(const Vcpu& vcpu, const VcpuExit& exit) override {
    constexpr int kLongestDetour = 6;  // it still handles interrupts of its own
    Call& open = grown_to(states_, vcpu.id).call;
    const ExitKind kind = model_.reasons().kind(exit.reason);
    if (open.targets.empty() || (kind != ExitKind::kInterrupt && kind != ExitKind::kSpin) ||
        exit.time.first - open.time.first < desk_.length(200us))
      return;
    if (model_.function_at(vcpu, exit.address).starts_with("smp_call_function_")) {
      open = {std::move(open.targets), {open.time.first, exit.time.last}, exit.guest_task, true};
    } else if (++open.elsewhere > kLongestDetour) {
      end_call(vcpu);
    }
  }

  void on_span(const Vcpu& vcpu, const StateSpan& span) override {
    TimeSpan& halt = grown_to(states_, vcpu.id).halt;
    halt = {span.time.first - halt.last < desk_.length(1ms) ? halt.first : span.time.first, span.time.last};
  }

  // The task that is asked about slept until one on a stalled vCPU woke it.
  void on_wait(const WaitRef& wait) override {
    const Wait& root = root_of(*wait);
    if (root.kind != Wait::Kind::kVcpuStalled || &root == wait.get() || !desk_.asks_about(wait->task)) return;
    if (const Vcpu* waiter = model_.vcpu_of(*wait->file, wait->cpu))
      keep({waiter->id, root.stall->vcpu, wait->span, wait->task, "wake_up", wait});
  }

  void review(Loss& loss, std::vector<Loss>& taken) override {
    if (loss.only_victims || loss.lost < desk_.length(500us)) return;
    std::optional<Debt> most;
    const auto consider = [&](const Debt& debt) {
      if (debt.debtor == loss.vcpu &&
          loss.lost_in(debt.time) > (most ? loss.lost_in(most->time) : loss.lost / 8))
        most = debt;
    };
    std::erase_if(debts_,
                  [&](const Debt& debt) { return loss.time.last - debt.time.last > desk_.length(30s); });
    std::for_each(debts_.begin(), debts_.end(), consider);
    for (const VcpuId waiter : callers_) {
      for (const VcpuId target : states_[raw(waiter)].call.targets) consider(debt_of(waiter, target));
    }
    if (!most || loss.blame.cause == Cause::kPaused) return;
    const TimeSpan time = loss.time & most->time;
    const std::uint64_t group = loss.blame.group * kCauseKeys.size() + raw(loss.blame.cause);
    taken.push_back({.vcpu = most->waiter,
                     .time = time,
                     .lost = loss.lost_in(time),
                     .victim = most->victim,
                     .blame = {.cause = Cause::kSiblingVcpu,
                               .kind = most->kind,
                               .culprit = loss.blame.culprit,
                               .group = group,
                               .sleep = most->sleep},
                     .root = Loss::Root{loss.vcpu, loss.blame}});
    if (most->waiter == loss.vcpu)
      taken.back() = {loss.vcpu, time, loss.lost_in(time), most->victim,
                      loss.blame};  // its waker was on its own
    loss.lost -= taken.back().lost;
  }

 private:
  struct Call {
    std::vector<VcpuId> targets;
    TimeSpan time;
    TaskId task = TaskId::kUnknown;
    bool waited = false;
    int elsewhere = 0;
  };
  struct State {
    bool is_listed = false;
    Call call;
    TimeSpan halt;  // the latest, through the interrupts that it takes
  };
  struct Debt {
    VcpuId waiter;
    VcpuId debtor;
    TimeSpan time;
    TaskId victim;
    std::string_view kind;
    WaitRef sleep;
  };

  const Vcpu* with_apic(const Vcpu& sibling, std::int64_t apic) const {
    const auto found = by_apic_.find({sibling.vm, apic});
    return found == by_apic_.end() ? nullptr : found->second;
  }

  void call(const Vcpu& sender, const Vcpu* target, HostTime time) {
    if (target == nullptr || target == &sender) return;
    Call& open = states_[raw(sender.id)].call;
    if (!open.waited && time - open.time.last > desk_.length(1ms)) open.targets.clear();
    if (open.targets.empty()) open.time.first = time;
    if (!open.waited) open.time.last = time;
    if (!contains(open.targets, target->id)) open.targets.push_back(target->id);
    if (!contains(callers_, sender.id)) callers_.push_back(sender.id);
  }

  // It went on waiting for up to a tick of the host after it was last found there.
  Debt debt_of(VcpuId waiter, VcpuId target) const {
    const Call& open = states_[raw(waiter)].call;
    return {waiter, target,
            open.waited ? TimeSpan{open.time.first, open.time.last + desk_.length(4ms)} : TimeSpan{}, open.task,
            "ipi"};
  }

  void end_call(const Vcpu& sender) {
    Call& open = states_[raw(sender.id)].call;
    if (open.targets.empty()) return;
    for (std::size_t i = 0; open.waited && i < open.targets.size(); ++i)
      keep(debt_of(sender.id, open.targets[i]));
    open.targets.clear();
    open.waited = false;
    open.elsewhere = 0;
    std::erase(callers_, sender.id);
  }

  // A vCPU that waits for a paravirtual spinlock halts, and the one that releases the lock kicks it.
  void kick(const Vcpu& releaser, const Vcpu* waiter, HostTime time) {
    if (waiter == nullptr) return;
    const TimeSpan halt = grown_to(states_, waiter->id).halt;
    const StateSpan& present = model_.present_span(*waiter);
    const HostTime latest = present.state == VcpuState::kIdle ? present.time.first : time;
    keep({waiter->id,
          releaser.id,
          {latest - halt.last < desk_.length(1ms) ? halt.first : latest, time},
          model_.guest_task_on(*waiter),
          "spinlock"});
  }

  void keep(const Debt& debt) {
    constexpr std::size_t kMostDebts = 256;
    if (debts_.size() == kMostDebts) debts_.pop_front();
    if (debt.time.length() >= desk_.length(500us)) debts_.push_back(debt);
  }

  std::vector<State> states_;  // by vCPU
  std::map<std::pair<const HostedVm*, std::int64_t>, const Vcpu*> by_apic_;
  std::vector<VcpuId> callers_;
  std::deque<Debt> debts_;
};

}  // namespace

std::unique_ptr<Detector> sibling_vcpus(Desk& desk) { return std::make_unique<SiblingVcpus>(desk); }

}  // namespace tsync::why
