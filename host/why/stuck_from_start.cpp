// A vCPU that was stuck before the recording began has no event to show it, so /proc's word is taken.

#include "common/base/grow.h"
#include "host/why/detector.h"

namespace tsync::why {
namespace {

class StuckFromStart : public Detector {
 public:
  explicit StuckFromStart(Desk& desk) : Detector(desk, {.spans = {VcpuState::kUnknown}, .host_tasks = true}) {}

  void on_task(const Machine&, CpuId id, HostTime time, TaskId task) override {
    Cpu& cpu = grown_to(cpus_, id);
    if (cpu.task != TaskId::kUnknown) cpu.hold_until(time);
    cpu.task = task;
    cpu.since = time;
  }

  void on_span(const Vcpu& vcpu, const StateSpan& span) override {
    if (span.time.first != model_.span().first || span.time.length() < desk_.long_exit()) return;
    const MachineFile& host = model_.host().file();
    if (model_.machine_of(host).scheduler().gaps().anywhere_since(span.time.first) ||
        !model_.coverage().switches || !model_.coverage().all_cpus)
      return;
    for (const ThreadSample& sample : host.annex().samples) {
      const HostTime taken = host.timebase().time_of(HostStamp{sample.stamp});
      if (sample.thread != raw(vcpu.thread) || taken > span.time.last ||
          span.time.first - taken > desk_.length(100ms))
        continue;
      if (auto blame = judge(vcpu, sample, span.time))
        desk_.file({vcpu.id, span.time, span.time.length(), TaskId::kUnknown, *blame});
      return;
    }
  }

 private:
  struct Cpu {
    TaskId task = TaskId::kUnknown;
    HostTime since;
    WaitLog holders;

    void hold_until(HostTime time) { holders.note_holder(task, time - since); }
  };

  std::optional<Blame> judge(const Vcpu& vcpu, const ThreadSample& sample, TimeSpan time) {
    const auto in = [&](std::string_view function) { return sample.stack.find(function) != std::string::npos; };
    Blame blame{.kind = "stuck_from_start", .cpu = CpuId{sample.cpu}, .code = sample.stack};
    if (sample.state == 'T' || sample.state == 't') return Blame{Cause::kPaused, "signal"};
    if (sample.state == 'R') {
      Cpu cpu = sample.cpu < cpus_.size() ? cpus_[sample.cpu] : Cpu{};
      if (cpu.task != vcpu.task) cpu.hold_until(time.last);
      const TaskId holder = cpu.holders.take_main_holder();
      if (holder == TaskId::kUnknown || holder == vcpu.task)
        return std::nullopt;  // it may well have been running
      if (holder == TaskId::kIdle || desk_.unseen_quota(vcpu) != nullptr) return blame;
      return Blame{
          .cause = Cause::kHostCpu, .culprit = holder, .group = desk_.group_of(holder), .cpu = blame.cpu};
    }
    if (in("kvm_vcpu_block") || in("kvm_vcpu_halt") || (sample.stack.empty() && sample.state != 'D'))
      return std::nullopt;
    if (in("_page_fault") || in("handle_mm_fault") || in("user_mem_abort"))
      return Blame{.cause = Cause::kHostMemory, .code = blame.code};
    if (!sample.stack.empty() && !in("kvm_") && !in("futex") && !in("get_signal"))
      return Blame{.cause = Cause::kVmm, .kind = "asleep", .code = blame.code};
    return blame;
  }

  std::vector<Cpu> cpus_;
};

}  // namespace

std::unique_ptr<Detector> stuck_from_start(Desk& desk) { return std::make_unique<StuckFromStart>(desk); }

}  // namespace tsync::why
