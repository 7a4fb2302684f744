#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/clock/evidence.h"
#include "host/vm/vm.h"

namespace tsync {

// What the host's files tell of its VMs. Tests give it another root.
class VmDirectory {
 public:
  explicit VmDirectory(std::string root = {}) : root_(std::move(root)) {}

  // Every process that holds a KVM descriptor for a VM, whatever its program. Only root sees other users'.
  std::vector<Vm> list() const;
  // None if that process holds no VM.
  std::optional<Vm> find(std::int32_t pid) const;
  // The same but quick, without its helpers and what libvirt knows.
  std::optional<Vm> examine(std::int32_t pid) const;

  std::vector<std::int32_t> threads_of(std::int32_t pid) const;
  std::vector<std::int32_t> threads_by_name(
      std::int32_t pid) const;  // by the VMM's number; 0 where none is so named
  const std::string& root() const { return root_; }
  std::int32_t process_of(std::int32_t thread) const;  // 0 if it is gone

  // In KVM's debugfs, in the order of KVM's vCPU ids, which may have gaps.
  std::vector<std::string> vcpu_folders(std::int32_t pid) const;
  // Each guest CPU's folder in KVM's debugfs, or "" for one that cannot be told. None without debugfs.
  std::vector<std::string> kvm_folders(std::int32_t pid, const std::vector<std::int32_t>& threads) const;

 private:
  std::vector<Vm> list(std::optional<std::int32_t> only) const;

  void add_libvirt_status(std::vector<Vm>& vms) const;
  void add_helpers(std::vector<Vm>& vms, const std::vector<std::int32_t>& kernel_threads) const;

  std::string root_;
};

std::optional<KvmClock> read_kvm_clock(const std::string& vcpu_folder);

}  // namespace tsync
