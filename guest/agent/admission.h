#pragma once

#include <optional>
#include <string>

#include "common/base/error.h"
#include "proto/link/vsock.h"

namespace tsync {

// Who may trace this guest.
struct Admission {
  bool any_source_port = false;
  std::size_t max_sessions = 8;

  std::optional<std::string> objection_to(const vsock::Peer& peer, std::size_t sessions) const {
    if (peer.cid != vsock::kHostCid) return fmt::format("the agent serves only the host, not CID {}", peer.cid);
    if (peer.port >= vsock::kFirstUnprivilegedPort && !any_source_port) {
      return "the agent serves only the host's root; use sudo or, if the VMM picks the source port, set "
             "any-source-port=true in the guest's /etc/tsync-guest.conf";
    }
    if (sessions >= max_sessions)
      return fmt::format("the agent already serves {} sessions; end one first", sessions);
    return std::nullopt;
  }
};

}  // namespace tsync
