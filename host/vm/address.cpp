#include "host/vm/address.h"

#include <algorithm>
#include <cctype>
#include <set>

#include "common/base/error.h"
#include "common/base/text.h"
#include "host/vm/vmm_command.h"

namespace tsync {
namespace {

constexpr std::uint32_t kFirstGuestCid = 3;
constexpr std::size_t kLongestName = 60;

std::string describe(const Vm& vm) {
  if (!vm.cid) return fmt::format("{} (no CID)", vm.name.empty() ? fmt::format("pid {}", vm.pid) : vm.name);
  return fmt::format("{}{}CID {}{}", vm.name, vm.name.empty() ? "" : " (", *vm.cid, vm.name.empty() ? "" : ")");
}

GuestAddress by_cid(std::string name, std::uint32_t cid, const std::vector<Vm>& vms) {
  if (cid < kFirstGuestCid) fail<UsageError>("{} is not a guest's CID; those start at {}", cid, kFirstGuestCid);
  GuestAddress address{std::move(name), cid};
  for (const Vm& vm : vms) {
    if (vm.cid == cid) address.vm = vm;
  }
  if (address.name.empty()) address.name = address.vm.name.empty() ? std::to_string(cid) : address.vm.name;
  return address;
}

GuestAddress by_name(const std::string& name, const std::vector<const Vm*>& named, const std::vector<Vm>& vms) {
  std::vector<std::string> known;
  for (const Vm& vm : vms) {
    if (named.empty() || vm.name == name) known.push_back(describe(vm));
  }
  if (vms.empty()) fail("no VM is called '{}', and none is seen to run here; only root sees them all", name);
  if (named.empty()) fail("no VM is called '{}'; running here: {}", name, join(known, ", "));
  if (named.size() > 1)
    fail("several VMs are called '{}': {}; choose one with {}=CID", name, join(known, ", "), name);
  if (!named[0]->cid) fail<NoAgent>("{} {}", name, vsock_advice(*named[0]));
  return {name, *named[0]->cid, {}, *named[0]};
}

}  // namespace

GuestAddress resolve_guest(std::string_view typed, const std::vector<Vm>& vms) {
  const std::string text(trim(typed));
  if (text.empty()) fail<UsageError>("--guest needs a VM's name or CID");
  std::vector<const Vm*> named;
  for (const Vm& vm : vms) {
    if (vm.name == text) named.push_back(&vm);
  }
  if (const auto cid = parse_integer<std::uint32_t>(text)) {
    const bool is_cid = std::any_of(vms.begin(), vms.end(), [&](const Vm& vm) { return vm.cid == cid; });
    if (is_cid && !named.empty() && named[0]->cid != cid) {
      fail<UsageError>("'{0}' is one VM's name and another's CID; write NAME=CID", text);
    }
    if (named.empty()) return by_cid({}, *cid, vms);
  }
  const auto separator = text.starts_with("unix:") ? 0 : text.find_first_of("=@");  // trace-cmd writes NAME@CID
  if (!named.empty() || separator == std::string::npos) return by_name(text, named, vms);

  const std::string name(trim(text.substr(0, separator)));
  const std::string place(trim(text.substr(text.starts_with("unix:") ? 0 : separator + 1)));
  if (place.starts_with("unix:") && place.size() > 5) {
    const auto served = std::find_if(vms.begin(), vms.end(),
                                     [&](const Vm& vm) { return vm.vsock_by_daemon && vm.name == name; });
    return {name.empty() ? "guest" : name, 0, place.substr(5),
            served != vms.end() && !name.empty() ? *served : Vm{}};
  }
  if (const auto cid = parse_integer<std::uint32_t>(place)) return by_cid(name, *cid, vms);
  fail<UsageError>("cannot read the guest '{}'; write NAME, CID, NAME=CID or NAME=unix:PATH", text);
}

GuestAddress address_of(const Vm& vm) {
  return {vm.name.empty() ? fmt::format("pid-{}", vm.pid) : vm.name, vm.cid.value_or(0), {}, vm};
}

GuestAddress resolve_vm(std::string_view typed, const std::vector<Vm>& vms) {
  const std::string_view name = trim(typed.substr(0, typed.find("=unix:")));
  std::vector<std::string> namesakes;
  for (const Vm& vm : vms) {
    if (name == fmt::format("pid-{}", vm.pid)) return address_of(vm);
    if (vm.name == name) namesakes.push_back(fmt::format("pid-{}", vm.pid));
  }
  if (namesakes.size() > 1) fail("several VMs are called '{}'; choose one of {}", name, join(namesakes, ", "));
  if (!namesakes.empty()) return resolve_vm(namesakes[0], vms);
  GuestAddress address = resolve_guest(typed, vms);
  if (address.vm.pid == 0)
    fail("no VM here is known as '{}'; name it as pid-PID, with its pid from 'tsync-host list'", trim(typed));
  return address;
}

std::string distinct_name(std::string_view name, std::set<std::string>& taken) {
  std::string base(name.substr(0, kLongestName));
  std::replace_if(
      base.begin(), base.end(),
      [](char c) { return std::isalnum(static_cast<unsigned char>(c)) == 0 && c != '-' && c != '.'; }, '_');
  std::string distinct = base;
  for (int copy = 2; distinct == "host" || !taken.insert(distinct).second; ++copy)
    distinct = fmt::format("{}-{}", base, copy);
  return distinct;
}

void make_names_distinct(std::vector<GuestAddress>& guests) {
  std::set<std::string> taken;
  for (GuestAddress& guest : guests) guest.name = distinct_name(guest.name, taken);
}

}  // namespace tsync
