#include "host/session/machines.h"

#include <algorithm>

#include "common/base/cpus.h"
#include "common/base/grow.h"
#include "common/base/text.h"
#include "common/base/version.h"
#include "common/ftrace/description.h"
#include "host/vm/proc_facts.h"

namespace tsync {

MachineRecord host_record_for(const SessionConfig& config, const ClockChoice& choice) {
  MachineRecord record{.annex = {.name = "host", .spec = config.host_spec()},
                       .clock = choice.name(),
                       .uname = describe_machine(),
                       .release = kRelease,
                       .cpu_count = possible_cpus().back() + 1};
  if (!choice.fallback_reason.empty())
    record.annex.notes.push_back("the clock is mono_raw, as " + choice.fallback_reason);
  return record;
}

bool Machines::all_reached(Controller::State state) const {
  return std::all_of(guests.begin(), guests.end(),
                     [&](auto& guest) { return guest.controller().state() >= state; });
}

bool Machines::any_probing() const {
  const auto probing = [](const RecordedGuest& guest) { return guest.controller().probing(); };
  return std::any_of(guests.begin(), guests.end(), probing) ||
         std::any_of(joining.begin(), joining.end(), probing);
}

std::vector<JournalWriter*> Machines::journals() const {
  if (!host_journal) return {};
  std::vector<JournalWriter*> all = {host_journal.get()};
  for (const RecordedGuest& guest : guests) all.push_back(guest.journal.get());
  return all;
}

void Machines::require_sound_journals() const {
  for (const JournalWriter* journal : journals()) {
    if (const std::string failure = journal->failure(); !failure.empty()) throw Error(failure);
  }
}

void Machines::write_record(RecordedGuest& guest) const {
  MachineRecord& record = guest.record;
  record.layout = guest.controller().layout();
  record.scale = host_record.scale;  // TIME_SHIFT yields the host's ticks
  record.annex.anchors = guest.channel->anchors().all();
  if (guest.sync) {
    record.vcpu_threads = guest.sync->threads();
    record.annex.notes = guest.sync->notes();
  }
  guest.journal->append(record);
}

void Machines::write_records(bool closed) {
  for (RecordedGuest& guest : guests) {
    guest.record.closed = closed;
    write_record(guest);
  }
  host_record.closed = closed;
  host_record.annex.anchors = host_anchors.all();
  host_journal->append(host_record);
}

void Machines::note_host_clocks() {
  if (!host_anchors.add(tracer->anchor())) return;
  host_record.annex.anchors = host_anchors.all();
  host_journal->append(host_record);
}

void Machines::collect_steps() {
  for (const KvmWitness::Step& step : tracer->kvm().take_steps()) {
    for (auto* list : {&guests, &joining}) {
      for (RecordedGuest& guest : *list) {
        if (guest.sync) guest.sync->note(step);
      }
    }
  }
}

void Machines::keep_in_sync() {
  for (RecordedGuest& guest : guests) guest.sync->begin_round_if_due(steady_ns());
}

void Machines::take_host_side(const GuestAddress& address, const std::string& reason) {
  Vm vm = address.vm;
  find_vcpus_by_guest_time(kernel.vms(), vm);
  std::erase_if(host_record.annex.vms, [&](const VmThreads& listed) { return listed.pid == vm.pid; });
  host_record.annex.vms.push_back({address.name, vm.pid, vm.vcpu_threads, vm.helper_threads, reason});
}

void Machines::note_new_threads() {
  constexpr std::size_t kMostHelpers = 1024;  // of one VM; the latest stay
  bool changed = false;
  for (VmThreads& vm : host_record.annex.vms) {
    const auto guest = std::find_if(guests.rbegin(), guests.rend(),
                                    [&](auto& each) { return each.sync->vmm_pid() == vm.pid; });
    const bool has_agent = guest != guests.rend();
    if (!has_agent && vm.no_agent.empty()) continue;
    std::vector<std::int32_t> fresh = kernel.vms().threads_of(vm.pid);
    fresh.resize(std::min(fresh.size(), kMostHelpers));
    std::erase_if(
        fresh, [&](std::int32_t thread) { return contains(vm.vcpus, thread) || contains(vm.helpers, thread); });
    if (fresh.empty() && (!has_agent || vm.vcpus == guest->sync->threads())) continue;
    changed = true;
    const std::vector<std::int32_t> named = kernel.vms().threads_by_name(vm.pid);
    for (const auto thread : fresh) {
      const auto number =
          static_cast<std::uint32_t>(std::find(named.begin(), named.end(), thread) - named.begin());
      if (number < named.size() && !has_agent) grown_to(vm.vcpus, number) = thread;
      if (number < named.size() && has_agent && !contains(guest->sync->threads(), thread))
        guest->sync->add_vcpu(number, thread);
      vm.helpers.push_back(thread);
    }
    if (has_agent && std::exchange(vm.vcpus, guest->sync->threads()) != guest->sync->threads())
      write_record(*guest);
    std::erase_if(vm.helpers, [&](std::int32_t thread) { return contains(vm.vcpus, thread); });
    if (vm.helpers.size() > kMostHelpers) vm.helpers.erase(vm.helpers.begin(), vm.helpers.end() - kMostHelpers);
  }
  if (!changed) return;
  host_journal->append(host_record);
  follow_threads();
}

HostTracer::Threads Machines::recorded_threads() const {
  HostTracer::Threads all;
  const auto add = [](std::vector<std::int32_t>& to, const std::vector<std::int32_t>& more) {
    std::copy_if(more.begin(), more.end(), std::back_inserter(to),
                 [](std::int32_t thread) { return thread != 0; });
  };
  for (const RecordedGuest& guest : guests) {
    add(all.vcpus, guest.sync->threads());
    if (!guest.sync->knows_all_threads()) add(all.candidates, kernel.vms().threads_of(guest.sync->vmm_pid()));
    for (const VmThreads& vm : host_record.annex.vms) {
      if (vm.pid == guest.sync->vmm_pid()) add(all.of_vms, vm.helpers);
    }
  }
  for (const VmThreads& vm : host_record.annex.vms) {
    if (vm.no_agent.empty()) continue;
    add(all.vcpus, vm.vcpus);
    add(vm.vcpus.empty() ? all.candidates : all.of_vms, vm.helpers);
  }
  add(all.candidates, all.vcpus);
  add(all.of_vms, all.candidates);
  return all;
}

void Machines::follow_threads() {
  const HostTracer::Threads threads = recorded_threads();
  if (stalls) stalls->follow(threads.vcpus);
  tracer->follow(threads);
}

// An entry each, since all together could outgrow one.
void Machines::note_processes() const {
  for (ProcessInfo& process : list_processes(kernel.vms()))
    host_journal->append(HostFacts{{std::move(process)}});
}

void Machines::sample_vcpus() const {
  for (const auto thread : recorded_threads().vcpus) {
    auto sample = sample_thread(kernel.vms(), thread);
    if (!sample) continue;
    sample->stamp = tracer->kvm().now().count;
    host_journal->append(HostFacts{.samples = {std::move(*sample)}});
  }
}

void Machines::note_quotas() {
  constexpr std::size_t kMostCgroups = 2048;
  std::vector<CpuQuota>& known = host_record.annex.quotas;
  bool is_news = false;
  for (CpuQuota& seen : quotas_above(kernel.vms(), recorded_threads().vcpus)) {
    const auto old =
        std::find_if(known.begin(), known.end(), [&](const CpuQuota& each) { return each.id == seen.id; });
    if (old == known.end() && known.size() == kMostCgroups) continue;
    seen.throttles -=
        std::min(seen.throttles, first_throttles.try_emplace(seen.id, seen.throttles).first->second);
    if (old != known.end() && seen.quota_us == 0)
      std::tie(seen.quota_us, seen.period_us) = std::pair(old->quota_us, old->period_us);
    is_news = is_news || old == known.end() || old->quota_us != seen.quota_us ||
              (old->throttles == 0) != (seen.throttles == 0);
    (old == known.end() ? known.emplace_back() : *old) = std::move(seen);
  }
  if (is_news) host_journal->append(host_record);
}

}  // namespace tsync
