#pragma once

#include <map>
#include <memory>

#include "guest/agent/admission.h"
#include "guest/agent/agent_session.h"

namespace tsync {

// Accepts the host's connections and runs a session for each.
class Agent {
 public:
  Agent(EventLoop& loop, File listener, Admission admission);

  // Ends every session, and stops the loop once their instances are gone.
  void shut_down();

 private:
  void accept();
  bool make_room_for_a_stranger();

  EventLoop& loop_;
  File listener_;
  Admission admission_;
  BufferBudget budget_;
  EventLoop::Registration waiting_;
  std::map<std::uint64_t, std::unique_ptr<AgentSession>> sessions_;
  std::uint64_t next_id_ = 0;

  bool shutting_down_ = false;
};

}  // namespace tsync
