#include "host/session/vm_choice.h"

#include <algorithm>

namespace tsync {
namespace {

GuestAddress locate(const GuestConfig& guest, bool no_agent, const std::vector<Vm>& vms) {
  if (guest.pid != 0) {
    GuestAddress address = resolve_vm(fmt::format("pid-{}", guest.pid), vms);
    address.name = guest.address;
    return address;
  }
  try {
    return no_agent ? resolve_vm(guest.address, vms) : resolve_guest(guest.address, vms);
  } catch (const NoAgent& error) {
    fail("{}", with_offer_of_no_agent(error.what()));
  }
}

bool are_one(const GuestAddress& a, const GuestAddress& b) {
  if (a.vm.pid != 0 && b.vm.pid != 0) return a.vm.pid == b.vm.pid;
  return a.cid == b.cid && a.socket_path == b.socket_path;
}

}  // namespace

// Before the advice, which may end in a command to be copied.
std::string with_offer_of_no_agent(std::string failure) {
  failure.insert(std::min(failure.find("; "), failure.size()), " (--no-agent records the host's side alone)");
  return failure;
}

std::vector<GuestAddress> choose_vms(SessionConfig& config, const std::vector<Vm>& vms) {
  std::vector<GuestAddress> addresses;
  const auto has = [&](const GuestAddress& address) {
    return std::any_of(addresses.begin(), addresses.end(), [&](auto& each) { return are_one(each, address); });
  };
  for (const GuestConfig& guest : config.guests) {
    GuestAddress address = locate(guest, config.no_agent, vms);
    if (has(address)) fail<UsageError>("the guest {} is named twice; name it once", address.name);
    addresses.push_back(std::move(address));
  }
  config.all = config.all || addresses.empty();
  for (const Vm& vm : config.all ? vms : std::vector<Vm>()) {
    if (has(address_of(vm))) continue;
    addresses.push_back(address_of(vm));
    config.guests.push_back({.address = addresses.back().name, .pid = vm.pid});
  }
  if (addresses.empty()) fail("no VM runs here; start one, then record again");
  make_names_distinct(addresses);
  return addresses;
}

}  // namespace tsync
