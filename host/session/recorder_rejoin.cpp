#include <algorithm>

#include "common/base/log.h"
#include "host/session/recorder.h"

// A guest whose connection has ended is dialled until it answers, and then goes through set-up alone.
namespace tsync {
namespace {

constexpr std::int64_t kBetweenTries = 2 * kNsPerSecond;
constexpr std::size_t kMostConnections = 16;  // of one guest, in one recording

GuestAddress resolve_under(const std::string& name, const std::string& typed, const VmDirectory& vms) {
  GuestAddress found = resolve_guest(typed, vms.list());
  found.name = name;
  return found;
}

// A CID may have passed to another tenant's VM.
GuestAddress find_again(const GuestAddress& lost, const std::string& typed, const VmDirectory& vms) {
  if (!lost.socket_path.empty()) return resolve_under(lost.name, typed, vms);
  if (lost.vm.pid == 0 || vms.process_of(lost.vm.pid) == lost.vm.pid) return lost;
  GuestAddress found = resolve_under(lost.name, typed, vms);
  if (lost.vm.name.empty() || found.vm.name != lost.vm.name) fail("its VM is gone");

  return found;
}

RecordedGuest& latest_in(std::list<RecordedGuest>& guests, std::size_t slot) {
  return *std::find_if(guests.rbegin(), guests.rend(), [&](auto& guest) { return guest.slot == slot; });
}

}  // namespace

void Recorder::plan_rejoin(const RecordedGuest& lost) {
  if (lost.controller().fault() == Controller::Fault::kMisconduct) return;
  if (lost.earlier_connections + 1 < kMostConnections) return void(absent_[lost.slot] = {});
  log::warn(fmt::format("{} was lost {} times, and is not reached again", lost.address.name, kMostConnections));
}

void Recorder::redial() {
  for (auto& entry : absent_) {
    const std::size_t slot = entry.first;
    if (steady_ns() < entry.second.next_try ||
        std::any_of(joining.begin(), joining.end(), [&](auto& guest) { return guest.slot == slot; }))
      continue;
    entry.second.next_try = steady_ns() + kBetweenTries;
    try {
      joining.push_back(
          dial(slot, find_again(latest_in(guests, slot).address, config_.guests[slot].address, kernel.vms())));
    } catch (const Error& error) {
      log::debug(error.what());
    }
  }
}

void Recorder::advance_joining() {
  using Step = Controller::State;
  for (auto next = joining.begin(); next != joining.end();) {
    const auto guest = next++;
    Controller& controller = guest->controller();
    try {
      if (controller.state() == Step::kGreeted) configure(*guest);
      if (controller.state() == Step::kConfigured && !guest->sync) begin_sync(*guest);
      if (controller.state() == Step::kConfigured && !controller.probing() &&
          !(flight_ && flight_->collecting()))
        join(guest);
    } catch (const Error& error) {
      controller.on_closed(error.what());
    }
    if (!controller.ended() || !absent_.contains(guest->slot) || std::exchange(guest->loss_told, true))
      continue;
    const std::string problem = guest->channel->failure();
    if (std::exchange(absent_[guest->slot].problem, problem) != problem)
      log::info(fmt::format("still trying to reach {}: {}", guest->address.name, problem));
  }
}

void Recorder::join(std::list<RecordedGuest>::iterator guest) {
  guest->sync->settle();
  const std::size_t slot = guest->slot;
  if (flight_) {  // its loss has been saved
    guests.remove_if([&](auto& lost) { return lost.slot == slot; });
  } else {
    const RecordedGuest& lost = latest_in(guests, slot);
    guest->earlier_bytes = lost.earlier_bytes + lost.journal->bytes();
    guest->earlier_connections = lost.earlier_connections + 1;
  }
  absent_.erase(slot);
  guests.splice(guests.end(), joining, guest);
  open_journal(*guest->journal, guests.size());
  list_threads(*guest);
  follow_threads();
  guest->controller().start(steady_ns());
  write_records(false);
  log::info(guest->address.name + " is recorded again");
}

}  // namespace tsync
