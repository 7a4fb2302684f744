#include "host/vm/discovery.h"

#include <fmt/core.h>

#include <algorithm>
#include <boost/property_tree/xml_parser.hpp>
#include <filesystem>
#include <map>

#include "common/base/cpus.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "host/vm/vmm_command.h"

namespace tsync {
namespace {

template <class Integer>
std::optional<Integer> read_number(const std::string& path) {
  return parse_integer<Integer>(trim(read_file(path).value_or("")));
}

void set_thread(std::vector<std::int32_t>& threads, std::uint32_t cpu, std::int32_t thread) {
  if (cpu >= kMaxCpus) return;
  threads.resize(std::max<std::size_t>(threads.size(), cpu + 1));
  threads[cpu] = thread;
}

}  // namespace

std::optional<Vm> VmDirectory::examine(std::int32_t pid) const {
  const std::string folder = fmt::format("{}/proc/{}", root_, pid);
  Vm vm{.pid = pid};
  bool holds_vm = false;
  for (const std::string& descriptor : list_folder(folder + "/fd")) {
    std::error_code closed;
    const std::string target =
        std::filesystem::read_symlink(fmt::format("{}/fd/{}", folder, descriptor), closed);
    holds_vm = holds_vm || target == "anon_inode:kvm-vm";
    if (target.starts_with("anon_inode:kvm-vcpu:")) ++vm.vcpu_count;
  }
  if (!holds_vm) return std::nullopt;
  read_vmm_command(folder, vm);
  vm.vcpu_threads = threads_by_name(pid);
  for (const std::string& vcpu : vm.vcpu_threads.empty() ? vcpu_folders(pid) : std::vector<std::string>())
    vm.vcpu_threads.push_back(read_number<std::int32_t>(vcpu + "/pid").value_or(0));
  return vm;
}

std::vector<Vm> VmDirectory::list() const { return list(std::nullopt); }

std::optional<Vm> VmDirectory::find(std::int32_t pid) const {
  std::vector<Vm> found = pid > 0 && examine(pid) ? list(pid) : std::vector<Vm>();
  return found.empty() ? std::nullopt : std::optional(std::move(found[0]));
}

std::vector<Vm> VmDirectory::list(std::optional<std::int32_t> only) const {
  std::vector<Vm> vms;
  std::vector<std::int32_t> kernel_threads;
  for (const std::string& entry : list_folder(root_ + "/proc")) {
    const auto pid = parse_integer<std::int32_t>(entry);
    if (!pid) continue;
    // Not its command line, to read which takes a lock that its own page faults need.
    std::error_code no_program;
    if (std::filesystem::read_symlink(fmt::format("{}/proc/{}/exe", root_, *pid), no_program).empty())
      kernel_threads.push_back(*pid);
    if (auto vm = only && pid != only ? std::nullopt : examine(*pid)) vms.push_back(std::move(*vm));
  }
  add_libvirt_status(vms);
  for (Vm& vm : vms) {  // the descriptor of a vCPU that was unplugged stays open
    const auto running =
        std::count_if(vm.vcpu_threads.begin(), vm.vcpu_threads.end(), [](auto thread) { return thread != 0; });
    if (running > 0) vm.vcpu_count = static_cast<std::size_t>(running);
  }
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
      vm->manager = Vm::Manager::kLibvirt;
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
    const auto cpu = vcpu_number_in(trim(read_file(tasks + task + "/comm").value_or("")));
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

std::vector<std::string> VmDirectory::vcpu_folders(std::int32_t pid) const {
  const std::string kvm = root_ + "/sys/kernel/debug/kvm/";
  std::map<std::uint32_t, std::string> by_id;
  const std::vector<std::int32_t> threads = threads_of(pid);
  for (const std::string& vm : list_folder(kvm)) {  // "THREAD-DESCRIPTOR", after the thread that made the VM
    const auto creator = parse_integer<std::int32_t>(vm.substr(0, vm.find('-')));
    if (!creator || (*creator != pid && !contains(threads, *creator))) continue;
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
