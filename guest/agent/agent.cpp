#include "guest/agent/agent.h"

#include <sys/socket.h>
#include <sys/sysinfo.h>

#include "common/base/log.h"
#include "common/base/units.h"

namespace tsync {
namespace {

std::uint64_t eighth_of_memory_kb() {
  struct sysinfo machine {};
  sysinfo(&machine);
  return std::uint64_t{machine.totalram} * machine.mem_unit / 1024 / 8;
}

}  // namespace

Agent::Agent(EventLoop& loop, File listener, Admission admission)
    : loop_(loop),
      listener_(std::move(listener)),
      admission_(std::move(admission)),
      budget_(eighth_of_memory_kb()) {
  accept();
}

// Those that have proved nothing yet take no session's place, and the oldest of them give way.
bool Agent::make_room_for_a_stranger() {
  constexpr std::size_t kMostStrangers = 32;
  std::size_t strangers = 0;
  for (auto entry = sessions_.rbegin(); entry != sessions_.rend(); ++entry) {
    if (!entry->second->admitted() && ++strangers >= kMostStrangers)
      entry->second->abort("too many connections are waiting to be admitted");
  }
  return strangers < 2 * kMostStrangers;  // the others are still ending
}

void Agent::accept() {
  while (make_room_for_a_stranger()) {
    auto peer = vsock::accept(listener_);
    if (!peer) break;
    if (peer->cid != vsock::kHostCid) {
      const wire::Refusal refusal{fmt::format("the agent serves only the host, not CID {}", peer->cid)};
      admission_.log_refusal(refusal.reason);
      const std::string bytes = wire::encode(refusal);
      send(peer->socket.descriptor(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
      continue;
    }
    const std::uint64_t id = next_id_++;
    sessions_[id] = std::make_unique<AgentSession>(loop_, std::move(*peer), admission_, budget_, [this, id] {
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
