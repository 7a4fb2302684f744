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

Agent::Agent(EventLoop& loop, File listener, const Admission& admission)
    : loop_(loop), listener_(std::move(listener)), admission_(admission), budget_(eighth_of_memory_kb()) {
  accept();
}

void Agent::accept() {
  while (auto peer = vsock::accept(listener_)) {
    if (const auto objection = admission_.objection_to(*peer, sessions_.size())) {
      if (steady_ns() >= quiet_until_) {  // or any user of the host could fill our log
        log::warn("refused a connection: " + *objection);
        quiet_until_ = steady_ns() + kNsPerSecond;
      }
      const std::string refusal = wire::encode(wire::Refusal{*objection});
      send(peer->socket.descriptor(), refusal.data(), refusal.size(), MSG_NOSIGNAL);
      continue;
    }
    const std::uint64_t id = next_id_++;
    sessions_[id] = std::make_unique<AgentSession>(loop_, std::move(peer->socket), budget_, [this, id] {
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
