#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/clock/evidence.h"

namespace tsync {

struct Vm {
  std::string name;  // may be empty
  std::int32_t pid = 0;
  std::optional<std::uint32_t> cid;
  std::vector<std::int32_t> vcpu_threads;    // by guest CPU; 0 where unknown
  std::vector<std::int32_t> helper_threads;  // its other threads, and the kernel's that work for it
};

// What the host's files tell of its VMs. Tests give it another root.
class VmDirectory {
 public:
  explicit VmDirectory(std::string root = {}) : root_(std::move(root)) {}

  // Every QEMU, started by hand or by libvirt.
  std::vector<Vm> list() const;

  std::vector<std::int32_t> threads_of(std::int32_t pid) const;
  std::vector<std::int32_t> threads_by_name(std::int32_t pid) const;  // by guest CPU; 0 where none is so named
  const std::string& root() const { return root_; }
  std::int32_t process_of(std::int32_t thread) const;  // 0 if it is gone

  // Each guest CPU's folder in KVM's debugfs, or "" for one that cannot be told. None without debugfs.
  std::vector<std::string> kvm_folders(std::int32_t pid, const std::vector<std::int32_t>& threads) const;

 private:
  void add_libvirt_status(std::vector<Vm>& vms) const;
  void add_helpers(std::vector<Vm>& vms, const std::vector<std::int32_t>& kernel_threads) const;
  std::vector<std::string> vcpu_folders(std::int32_t pid) const;

  std::string root_;
};

std::optional<KvmClock> read_kvm_clock(const std::string& vcpu_folder);

}  // namespace tsync
