#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tsync {

struct Vm {
  // What started it, and so where its definition is changed.
  enum class Manager : std::uint8_t {
    kUnknown,
    kQemu,
    kLibvirt,
    kProxmox,
    kIncus,
    kKubeVirt,
    kFirecracker,
    kCloudHypervisor
  };

  std::string name;  // may be empty
  std::int32_t pid = 0;
  std::optional<std::uint32_t> cid;          // on the host's own vsock
  std::vector<std::int32_t> vcpu_threads;    // by the VMM's number; 0 where unknown or absent
  std::vector<std::int32_t> helper_threads;  // its other threads, and the kernel's that work for it
  std::size_t vcpu_count = 0;
  Manager manager = Manager::kUnknown;
  std::string manager_id;        // Proxmox's number for it
  bool vsock_by_daemon = false;  // as with vhost-device-vsock
};

}  // namespace tsync
