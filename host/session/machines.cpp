#include "host/session/machines.h"

#include <algorithm>

#include "common/base/text.h"

namespace tsync {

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
  if (!host_anchors.add(tracing.clock->anchor())) return;
  host_record.annex.anchors = host_anchors.all();
  host_journal->append(host_record);
}

void Machines::collect_steps() {
  tracing.watch->drain();
  std::map<std::int32_t, std::int32_t> processes;
  for (const KvmWatch::Step& step : tracing.watch->take_steps()) {
    const auto [known, fresh] = processes.try_emplace(step.thread);
    if (fresh && step.thread != 0) known->second = VmDirectory().process_of(step.thread);
    for (auto* list : {&guests, &joining}) {
      for (RecordedGuest& guest : *list)
        guest.round_due = (guest.sync && guest.sync->note(step, known->second)) || guest.round_due;
    }
  }
}

void Machines::keep_in_sync(std::int64_t interval_ns) {
  if (interval_ns == 0) return;
  const std::int64_t now = steady_ns();
  for (RecordedGuest& guest : guests) {
    if (guest.controller().ended() || guest.controller().probing()) continue;
    if (!guest.round_due && now - guest.last_round < interval_ns) continue;
    guest.round_due = false;
    guest.last_round = now;
    guest.sync->begin_round(GuestSync::Round::kPeriodic);
  }
}

void Machines::note_new_helpers() {
  constexpr std::size_t kMostHelpers = 1024;  // of one VM; the latest stay
  bool changed = false;
  for (VmThreads& vm : host_record.annex.vms) {
    if (std::none_of(guests.begin(), guests.end(),
                     [&](auto& guest) { return guest.sync->vmm_pid() == vm.pid; }))
      continue;
    std::vector<std::int32_t> threads = VmDirectory().threads_of(vm.pid);
    threads.resize(std::min(threads.size(), kMostHelpers));
    for (const auto thread : threads) {
      if (contains(vm.vcpus, thread) || contains(vm.helpers, thread)) continue;
      vm.helpers.push_back(thread);
      changed = true;
    }
    if (vm.helpers.size() > kMostHelpers) vm.helpers.erase(vm.helpers.begin(), vm.helpers.end() - kMostHelpers);
  }
  if (!changed) return;
  host_journal->append(host_record);
  sieve_kvm_events();
}

std::vector<std::int32_t> Machines::vcpu_candidates() const {
  std::vector<std::int32_t> all;
  for (const RecordedGuest& guest : guests) {
    all.insert(all.end(), guest.sync->threads().begin(), guest.sync->threads().end());
    if (guest.sync->knows_all_threads()) continue;
    for (const auto thread : VmDirectory().threads_of(guest.sync->vmm_pid())) all.push_back(thread);
  }
  std::erase(all, 0);
  return all;
}

void Machines::sieve_kvm_events() const {
  std::vector<std::int32_t> threads = vcpu_candidates();
  for (const VmThreads& vm : host_record.annex.vms) {
    if (std::any_of(guests.begin(), guests.end(), [&](auto& guest) { return guest.sync->vmm_pid() == vm.pid; }))
      threads.insert(threads.end(), vm.helpers.begin(), vm.helpers.end());
  }
  tracing.capture->sieve_defaults(vm_events(), std::move(threads));
}

}  // namespace tsync
