#pragma once

#include <map>
#include <memory>

#include "guest/agent/agent_session.h"

namespace tsync {

// Accepts the host's connections and runs a session for each.
class Agent {
 public:
  Agent(EventLoop& loop, File listener);

  // Ends every session, and stops the loop once their instances are gone.
  void shut_down();

 private:
  void accept();

  EventLoop& loop_;
  File listener_;
  EventLoop::Registration waiting_;
  std::map<std::uint64_t, std::unique_ptr<AgentSession>> sessions_;
  std::uint64_t next_id_ = 0;
  bool shutting_down_ = false;
};

}  // namespace tsync
