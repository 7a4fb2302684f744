#include "host/vm/discovery.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/property_tree/xml_parser.hpp>
#include <map>
#include <nlohmann/json.hpp>

#include "common/base/cpus.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"

namespace tsync {
namespace {

template <class Integer>
std::optional<Integer> read_number(const std::string& path) {
  return parse_integer<Integer>(trim(read_file(path).value_or("")));
}

// QEMU's "value,key=value", in which ",," is a comma. The value without a key gets `first_key`.
std::map<std::string, std::string> parse_properties(std::string_view text, const std::string& first_key) {
  std::vector<std::string> items(1);
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] == ',' && !text.substr(i).starts_with(",,")) {
      items.emplace_back();
    } else {
      items.back() += text[text[i] == ',' ? ++i : i];
    }
  }
  std::map<std::string, std::string> properties;
  for (const std::string& item : items) {
    const auto equals = item.find('=');
    if (equals != std::string::npos) properties[item.substr(0, equals)] = item.substr(equals + 1);
    if (equals == std::string::npos && &item == items.data()) properties[first_key] = item;
  }
  return properties;
}

std::optional<std::uint32_t> cid_of_device(std::string_view device) {
  if (device.find("guest-cid") == std::string_view::npos) return std::nullopt;
  std::string cid = parse_properties(device, "driver")["guest-cid"];
  if (device.starts_with('{')) {
    const auto json = nlohmann::json::parse(device, nullptr, false);
    if (json.is_object() && json.contains("guest-cid") && json["guest-cid"].is_number())
      cid = json["guest-cid"].dump();
  }
  return cid.starts_with("0x") ? parse_integer<std::uint32_t>(cid.substr(2), 16)
                               : parse_integer<std::uint32_t>(cid);
}

std::optional<Vm> parse_command_line(const std::string& line) {
  const auto words = split(line, {"\0", 1});
  const std::string program = words.empty() ? "" : base_name(std::string(words[0]));
  if (!program.starts_with("qemu-system") && program != "qemu-kvm" && program != "kvm" && program != "qemu")
    return std::nullopt;
  Vm vm;
  for (std::size_t i = 1; i + 1 < words.size(); ++i) {
    const std::string_view option = words[i].starts_with("--") ? words[i].substr(1) : words[i];
    if (option == "-name") vm.name = parse_properties(words[i + 1], "guest")["guest"];
    if (option == "-device" && !vm.cid) vm.cid = cid_of_device(words[i + 1]);
  }
  return vm;
}

void set_thread(std::vector<std::int32_t>& threads, std::uint32_t cpu, std::int32_t thread) {
  if (cpu >= kMaxCpus) return;
  threads.resize(std::max<std::size_t>(threads.size(), cpu + 1));
  threads[cpu] = thread;
}

}  // namespace

std::vector<Vm> VmDirectory::list() const {
  std::vector<Vm> vms;
  std::vector<std::int32_t> kernel_threads;
  for (const std::string& entry : list_folder(root_ + "/proc")) {
    const auto pid = parse_integer<std::int32_t>(entry);
    if (!pid) continue;
    const std::string line = read_file(fmt::format("{}/proc/{}/cmdline", root_, *pid)).value_or("");
    if (line.empty()) kernel_threads.push_back(*pid);
    auto vm = parse_command_line(line);
    if (!vm) continue;
    vm->pid = *pid;
    vm->vcpu_threads = threads_by_name(*pid);
    if (vm->vcpu_threads.empty()) {
      for (const std::string& folder : vcpu_folders(*pid))
        vm->vcpu_threads.push_back(read_number<std::int32_t>(folder + "/pid").value_or(0));
    }
    vms.push_back(std::move(*vm));
  }
  add_libvirt_status(vms);
  add_helpers(vms, kernel_threads);
  std::sort(vms.begin(), vms.end(),
            [](auto& a, auto& b) { return std::tie(a.name, a.pid) < std::tie(b.name, b.pid); });
  return vms;
}

// Before Linux 6.4 a vhost worker is a kernel thread, named after its VMM's pid as the PIT's is.
void VmDirectory::add_helpers(std::vector<Vm>& vms, const std::vector<std::int32_t>& kernel_threads) const {
  std::multimap<std::string, std::int32_t> by_name;
  for (const auto thread : vms.empty() ? std::vector<std::int32_t>() : kernel_threads)
    by_name.emplace(trim(read_file(fmt::format("{}/proc/{}/comm", root_, thread)).value_or("")), thread);
  for (Vm& vm : vms) {
    vm.helper_threads = threads_of(vm.pid);
    std::erase_if(vm.helper_threads, [&](std::int32_t thread) { return contains(vm.vcpu_threads, thread); });
    for (const std::string prefix : {"vhost-", "kvm-pit/"}) {
      for (auto [at, end] = by_name.equal_range(prefix + std::to_string(vm.pid)); at != end; ++at)
        vm.helper_threads.push_back(at->second);
    }
  }
}

std::vector<std::int32_t> VmDirectory::threads_of(std::int32_t pid) const {
  std::vector<std::int32_t> threads;
  for (const std::string& task : list_folder(fmt::format("{}/proc/{}/task", root_, pid))) {
    if (const auto thread = parse_integer<std::int32_t>(task)) threads.push_back(*thread);
  }
  return threads;
}

// It also knows a device that was plugged in later, which the command line does not.
void VmDirectory::add_libvirt_status(std::vector<Vm>& vms) const {
  const std::string folder = root_ + "/run/libvirt/qemu/";
  for (const std::string& name : list_folder(folder)) {
    if (!name.ends_with(".xml")) continue;
    try {
      boost::property_tree::ptree file;
      boost::property_tree::read_xml(folder + name, file);
      const auto& status = file.get_child("domstatus");
      const auto vm = std::find_if(vms.begin(), vms.end(),
                                   [&](const Vm& v) { return v.pid == status.get("<xmlattr>.pid", 0); });
      if (vm == vms.end()) continue;
      vm->name = status.get("domain.name", vm->name);
      if (const auto cid = status.get_optional<std::uint32_t>("domain.devices.vsock.cid.<xmlattr>.address"))
        vm->cid = *cid;
      for (const auto& [tag, vcpu] : status.get_child("vcpus")) {
        set_thread(vm->vcpu_threads, vcpu.get("<xmlattr>.id", kMaxCpus), vcpu.get("<xmlattr>.pid", 0));
      }
    } catch (const boost::property_tree::ptree_error& error) {
      log::debug(fmt::format("skipping {}{}: {}", folder, name, error.what()));
    }
  }
}

std::vector<std::int32_t> VmDirectory::threads_by_name(std::int32_t pid) const {
  std::vector<std::int32_t> threads;
  const std::string tasks = fmt::format("{}/proc/{}/task/", root_, pid);
  for (const std::string& task : list_folder(tasks)) {
    const auto cpu = qemu_vcpu_number(trim(read_file(tasks + task + "/comm").value_or("")));
    const auto thread = parse_integer<std::int32_t>(task);
    // A thread that a vCPU thread starts inherits its name, and comes later.
    if (cpu && thread && (*cpu >= threads.size() || threads[*cpu] == 0 || *thread < threads[*cpu]))
      set_thread(threads, *cpu, *thread);
  }
  return threads;
}

std::int32_t VmDirectory::process_of(std::int32_t thread) const {
  const std::string status = read_file(fmt::format("{}/proc/{}/status", root_, thread)).value_or("");
  for (const auto line : split(status, "\n")) {
    if (line.starts_with("Tgid:")) return parse_integer<std::int32_t>(trim(line.substr(5))).value_or(0);
  }
  return 0;
}

// In the order of KVM's vCPU ids, which may have gaps.
std::vector<std::string> VmDirectory::vcpu_folders(std::int32_t pid) const {
  const std::string kvm = root_ + "/sys/kernel/debug/kvm/";
  std::map<std::uint32_t, std::string> by_id;
  for (const std::string& vm : list_folder(kvm)) {  // "THREAD-DESCRIPTOR", after the thread that made the VM
    const auto creator = parse_integer<std::int32_t>(vm.substr(0, vm.find('-')));
    if (!creator || (*creator != pid && process_of(*creator) != pid)) continue;
    for (const std::string& vcpu : list_folder(kvm + vm)) {
      const auto id = vcpu.starts_with("vcpu") ? parse_integer<std::uint32_t>(vcpu.substr(4)) : std::nullopt;
      if (id) by_id[*id] = fmt::format("{}{}/{}", kvm, vm, vcpu);
    }
  }
  std::vector<std::string> folders;
  folders.reserve(by_id.size());
  for (const auto& [id, folder] : by_id) folders.push_back(folder);
  return folders;
}

std::vector<std::string> VmDirectory::kvm_folders(std::int32_t pid,
                                                  const std::vector<std::int32_t>& threads) const {
  std::vector<std::string> ranked = vcpu_folders(pid);
  std::map<std::int32_t, std::string> by_thread;
  for (const std::string& folder : ranked) {
    if (const auto thread = read_number<std::int32_t>(folder + "/pid").value_or(0)) by_thread[thread] = folder;
  }
  if (by_thread.empty()) return ranked;  // older kernels do not name the thread
  std::vector<std::string> folders;
  folders.reserve(threads.size());
  for (const auto thread : threads) folders.push_back(by_thread[thread]);
  return folders;
}

std::optional<KvmClock> read_kvm_clock(const std::string& vcpu_folder) {
  const auto offset =
      vcpu_folder.empty() ? std::nullopt : read_number<std::int64_t>(vcpu_folder + "/tsc-offset");
  if (!offset) return std::nullopt;
  // A host that cannot scale has neither file.
  const auto ratio = read_number<std::uint64_t>(vcpu_folder + "/tsc-scaling-ratio");
  const auto bits = read_number<std::uint32_t>(vcpu_folder + "/tsc-scaling-ratio-frac-bits");
  if (!ratio && !bits) return KvmClock{*offset};
  if (ratio.value_or(0) == 0 || bits.value_or(64) > 63) return std::nullopt;
  return KvmClock{*offset, *ratio, *bits};
}

}  // namespace tsync
