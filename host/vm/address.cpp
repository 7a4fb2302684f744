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
  if (!named[0]->cid) fail("{} {}", name, vsock_advice(*named[0]));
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

void make_names_distinct(std::vector<GuestAddress>& guests) {
  std::set<std::string> taken = {"host"};
  for (GuestAddress& guest : guests) {
    std::string base = guest.name.substr(0, kLongestName);
    std::replace_if(
        base.begin(), base.end(),
        [](char c) { return std::isalnum(static_cast<unsigned char>(c)) == 0 && c != '-' && c != '.'; }, '_');
    guest.name = base;
    for (int copy = 2; !taken.insert(guest.name).second; ++copy) guest.name = fmt::format("{}-{}", base, copy);
  }
}

}  // namespace tsync
