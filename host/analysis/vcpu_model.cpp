#include "host/analysis/vcpu_model.h"

#include "common/base/cpus.h"
#include "common/clock/evidence.h"
#include "host/timeline/vcpu_threads.h"

// The model's set-up and results. vcpu_transitions.cpp has what each event does.
namespace tsync {
namespace {

const Recording& with_threads(const Recording& recording) {
  if (recording.host() == nullptr)
    fail("only the host's file tells what the vCPUs did; name the recording's folder, or add that file");
  infer_vcpu_threads(recording);
  return recording;
}

std::int64_t in_range(std::int64_t time) { return std::clamp<std::int64_t>(time, 0, kMaxStamp); }

}  // namespace

VcpuModel::VcpuModel(const Recording& recording, TimeSpan range)
    : recording_(with_threads(recording)),
      coverage_(recording),
      read_until_(range.last),
      names_(recording),
      cpus_(recording.host()->header().cpu_count),
      guests_(recording.machines().size()) {
  const TimeSpan host = span_of(recording, *recording.host());
  span_.first = in_range(std::max(host.first, range.first));
  span_.last = std::max(in_range(std::min(whole_until(recording, *recording.host()), range.last)), span_.first);
  add_known_vcpus();
}

void VcpuModel::add_known_vcpus() {
  const auto add_all = [this](const ThreadSet& threads, const Machine* machine) {
    for (const auto thread : threads) {
      if (thread > 0 && find(thread) == nullptr) add_vcpu(thread, machine);
    }
  };
  for (const Machine* guest : recording_.guests()) {
    add_all(guest->vcpu_threads, guest);
    const bool switches = guest->has_sync() && shows_all(recording_, *guest, "sched", "sched_switch");
    const std::int64_t end = span_of(recording_, *guest).last;
    auto& slots = guests_[guest->index];
    slots.resize(guest->header().cpu_count);
    for (std::uint32_t cpu = 0; cpu < slots.size(); ++cpu) {
      slots[cpu].cpu.machine = guest;
      slots[cpu].cpu.number = cpu;
      slots[cpu].cpu.trace_end = end;
      slots[cpu].cpu.shows_switches = switches;
      if (cpu < guest->vcpu_threads.size()) slots[cpu].thread = find(guest->vcpu_threads[cpu]);
    }
  }
  for (const GuestEntry& guest : recording_.host()->header().guests) add_all(guest.threads, nullptr);
  if (!threads_.empty()) return;
  for (const ThreadSet& set : find_vcpu_threads(recording_)) {
    const std::int32_t first = *std::find_if(set.begin(), set.end(), [](std::int32_t id) { return id != 0; });
    for (std::uint32_t number = 0; number < set.size(); ++number)
      names_.owners().add_vcpu(fmt::format("vm@{}", first), number, set[number]);
    add_all(set, nullptr);
  }
}

VcpuModel::Thread& VcpuModel::add_vcpu(std::int32_t thread, const Machine* machine) {
  if (threads_.size() >= 2 * kMaxCpus)
    fail("the trace has more than {} vCPUs; it may be damaged", 2 * kMaxCpus);
  const auto number = qemu_vcpu_number(names_.comm(*recording_.host(), thread));
  names_.owners().add_vcpu(fmt::format("vm@{}", thread), number.value_or(0), thread);
  const TaskOwner& owner = *names_.owners().of(thread);
  Thread& added = threads_.emplace_back();
  added.vcpu = {threads_.size() - 1, owner.vm, owner.vcpu.value_or(number.value_or(0)), thread, machine};
  return *(by_thread_[thread] = &added);
}

VcpuModel::Thread* VcpuModel::find(std::int32_t thread) const {
  const auto found = by_thread_.find(thread);
  return found == by_thread_.end() ? nullptr : found->second;
}

const Vcpu* VcpuModel::vcpu_on(std::int32_t host_thread) const {
  const Thread* thread = find(host_thread);
  return thread != nullptr ? &thread->vcpu : nullptr;
}

const Vcpu* VcpuModel::vcpu_of(const Machine& guest, std::uint32_t cpu) const {
  const auto& slots = guests_[guest.index];
  return cpu < slots.size() && slots[cpu].thread != nullptr ? &slots[cpu].thread->vcpu : nullptr;
}

VcpuModel::Reader VcpuModel::reporting_to(std::function<void(std::int64_t)> progress) {
  return [progress = std::move(progress)](Timeline& timeline, const auto& take) {
    for (Batch batch; timeline.next(batch); progress(batch.events.back().ts)) take(batch);
  };
}

void VcpuModel::run(std::vector<EventObserver*> observers, const Reader& reader) {
  observers_ = std::move(observers);
  // From the very start, since a state can last for any length of time.
  Timeline timeline(recording_, {.to = read_until_});
  for (const Stream* stream : timeline.streams_that_start_lost()) {
    if (stream->machine->is_host) begin_gap(stream->cpu);
  }
  reader(timeline, [this](const Batch& batch) {
    for (const Event& event : batch.events) {
      if (event.ts > span_.last) continue;
      const Meaning& meaning = meanings_.of(event);
      now_ = std::max(now_, event.ts);
      event.machine().is_host ? take_host(event, meaning) : take_guest(event, meaning);
      for (EventObserver* observer : observers_) observer->on_event(event, meaning);
    }
  });
  now_ = span_.last;
  for (Thread& thread : threads_) {
    close_span(thread);
    close_stall(thread, VcpuState::kUnknown);
    close_exit(thread, false);
  }
}

std::optional<std::int64_t> VcpuModel::sync_bound(const Vcpu& vcpu) const {
  const GuestCpu* cpu = threads_[vcpu.index].guest_cpu;
  return cpu != nullptr ? cpu->bound() : std::nullopt;
}

// A switch happened before the vCPU left the guest or after it came back. While the bound is under
// half of that absence, its middle tells the two apart.
std::int32_t VcpuModel::task_held_up(const Vcpu& vcpu, const Stall& stall) const {
  const Thread& thread = threads_[vcpu.index];
  const std::int64_t left = std::min(thread.left_guest, stall.from);
  if (thread.guest_cpu == nullptr || left > thread.guest_cpu->trace_end) return kUnknownTask;
  const std::int64_t half = (stall.to - left) / 2;
  const std::int32_t task = thread.guest_cpu->task_at(left + half);
  const auto bound = thread.guest_cpu->bound();
  return task == kUnknownTask || (bound && *bound <= half) ? task : kBlurredTask;
}

std::vector<std::string> VcpuModel::notes() const {
  std::vector<std::string> notes = coverage_.notes;
  if (saw_gaps_) notes.emplace_back("the host lost events, and what those may hide counts as unknown");
  if (recording_.host()->file().cut_short())
    notes.emplace_back("the host's file is cut short, and may lack whole CPUs");
  for (const Machine* guest : recording_.guests()) {
    if (!threads_known(*guest))
      notes.push_back(guest->name + "'s vCPU threads are not known; give them with --threads");
  }
  return notes;
}

}  // namespace tsync
