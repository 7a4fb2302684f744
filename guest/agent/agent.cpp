#include "guest/agent/agent.h"

#include <sys/socket.h>

#include "common/base/log.h"
#include "proto/link/vsock.h"

namespace tsync {
namespace {

constexpr std::size_t kMaxSessions = 8;

std::optional<std::string> objection_to(const vsock::Peer& peer, std::size_t sessions) {
  if (peer.cid != vsock::kHostCid) return fmt::format("the agent serves only the host, not CID {}", peer.cid);
  if (sessions >= kMaxSessions)
    return fmt::format("the agent already serves {} sessions; end one first", kMaxSessions);
  return std::nullopt;
}

}  // namespace

Agent::Agent(EventLoop& loop, File listener) : loop_(loop), listener_(std::move(listener)) { accept(); }

void Agent::accept() {
  while (auto peer = vsock::accept(listener_)) {
    if (const auto objection = objection_to(*peer, sessions_.size())) {
      log::warn("refused a connection: " + *objection);
      const std::string refusal = wire::encode(wire::Refusal{*objection});
      send(peer->socket.descriptor(), refusal.data(), refusal.size(), MSG_NOSIGNAL);
      continue;
    }
    const std::uint64_t id = next_id_++;
    sessions_[id] = std::make_unique<AgentSession>(loop_, std::move(peer->socket), [this, id] {
      sessions_.erase(id);
      if (shutting_down_ && sessions_.empty()) loop_.stop();
    });
  }
  waiting_ = loop_.when_ready(listener_, false, [this] { accept(); });
}

void Agent::shut_down() {
  shutting_down_ = true;
  waiting_.reset();
  if (sessions_.empty()) loop_.stop();
  for (auto& [id, session] : sessions_) session->abort("the agent was told to stop");
}

}  // namespace tsync
