// No event shows a vCPU that was stuck before the recording began nor, in a trace with no exits, why one
// sleeps. There, /proc's word is taken.

#include "host/why/detector.h"

namespace tsync::why {
namespace {

constexpr std::int32_t kAwaitsMutex = 0;  // glibc's futex operations
constexpr std::int32_t kAwaitsCondition = 9;

class StuckVcpus : public Detector {
 public:
  explicit StuckVcpus(Desk& desk) : Detector(desk, {.spans = {VcpuState::kUnknown}, .host_tasks = true}) {}

  void on_task(const Machine&, CpuId id, HostTime time, TaskId task) override {
    Cpu& cpu = grown_to(cpus_, id);
    if (cpu.task != TaskId::kUnknown) cpu.hold_until(time);
    cpu.task = task;
    cpu.since = time;
  }

  void on_span(const Vcpu& vcpu, const StateSpan& span) override {
    const bool from_start = span.time.first == model_.span().first;
    const Coverage& coverage = model_.coverage();
    if (span.time.length() < desk_.long_exit() ||
        (!from_start && (coverage.runs || span.time.last != model_.span().last)))
      return;
    if (model_.machine_of(model_.host().file()).scheduler().gaps().anywhere_since(span.time.first) ||
        !coverage.switches || !coverage.all_cpus)
      return;
    const TimeSpan during{span.time.first - desk_.length(from_start ? 100ms : 0ms), span.time.last};
    const ThreadSample* sample = sample_within(model_, vcpu.thread, during);
    if (sample == nullptr || (sample->state == 'R' && !from_start)) return;
    auto blame = sample->state == 'R' ? blame_for_wait(vcpu, *sample, span.time)
                                      : blame_for_sleep(model_, vcpu, *sample, during);
    if (!blame) return;
    if (blame->cause == Cause::kUnknown && from_start) blame->kind = "stuck_from_start";
    desk_.file({vcpu.id, span.time, span.time.length(), TaskId::kUnknown, *blame});
  }

 private:
  struct Cpu {
    TaskId task = TaskId::kUnknown;
    HostTime since;
    WaitLog holders;

    void hold_until(HostTime time) { holders.note_holder(task, time - since); }
  };

  std::optional<Blame> blame_for_wait(const Vcpu& vcpu, const ThreadSample& sample, TimeSpan time) {
    Cpu cpu = sample.cpu < cpus_.size() ? cpus_[sample.cpu] : Cpu{};
    if (cpu.task != vcpu.task) cpu.hold_until(time.last);
    const TaskId holder = cpu.holders.take_main_holder();
    if (holder == TaskId::kUnknown || holder == vcpu.task)
      return std::nullopt;  // it may well have been running
    if (holder == TaskId::kIdle || desk_.unseen_quota(vcpu) != nullptr) return Blame{.cpu = CpuId{sample.cpu}};
    return Blame{
        .cause = Cause::kHostCpu, .culprit = holder, .group = desk_.group_of(holder), .cpu = CpuId{sample.cpu}};
  }

  std::vector<Cpu> cpus_;
};

}  // namespace

const ThreadSample* sample_within(const Model& model, Pid thread, TimeSpan time) {
  const MachineFile& host = model.host().file();
  for (const ThreadSample& sample : host.annex().samples) {
    if (sample.thread != raw(thread)) continue;
    const HostTime taken = host.timebase().time_of(HostStamp{sample.stamp});
    if (taken >= time.first && taken <= time.last) return &sample;
  }
  return nullptr;
}

std::optional<Blame> blame_for_sleep(const Model& model, const Vcpu& vcpu, const ThreadSample& sample,
                                     TimeSpan time) {
  const auto in = [&](std::string_view function) { return sample.stack.find(function) != std::string::npos; };
  const auto awaits_condition = [&](const auto& sibling) {
    const ThreadSample* own = sample_within(model, sibling.second, time);
    return own != nullptr && own->futex_operation == kAwaitsCondition;
  };
  if (sample.state == 'T' || sample.state == 't') return Blame{Cause::kPaused, "signal"};
  if (in("kvm_vcpu_block") || in("kvm_vcpu_halt") || (sample.stack.empty() && sample.state != 'D'))
    return std::nullopt;
  if (in("_page_fault") || in("handle_mm_fault") || in("user_mem_abort"))
    return Blame{.cause = Cause::kHostMemory, .code = sample.stack};
  if (sample.futex_operation == kAwaitsCondition &&
      std::all_of(vcpu.vm->vcpus.begin(), vcpu.vm->vcpus.end(), awaits_condition))
    return Blame{Cause::kPaused, "vmm"};
  if (sample.futex_operation == kAwaitsMutex) return Blame{Cause::kVmm, "asleep"};
  if (!sample.stack.empty() && !in("kvm_") && !in("futex") && !in("get_signal"))
    return Blame{.cause = Cause::kVmm, .kind = "asleep", .code = sample.stack};
  return Blame{.kind = "kernel_or_vmm", .cpu = CpuId{sample.cpu}, .code = sample.stack};
}

std::unique_ptr<Detector> stuck_vcpus(Desk& desk) { return std::make_unique<StuckVcpus>(desk); }

}  // namespace tsync::why
