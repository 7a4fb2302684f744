#pragma once

#include <functional>

#include "host/vm/address.h"
#include "proto/link/event_loop.h"

namespace tsync {

// One attempt to reach a guest's agent, over the kernel's vsock or a VMM's Unix socket.
class Dialer {
 public:
  // `done` gets the socket, or none and the reason. It runs on the loop, once, within the timeout.
  Dialer(EventLoop& loop, GuestAddress guest, std::uint32_t port, std::int64_t timeout_ns,
         std::function<void(File, const std::string& problem)> done);

  // The VMM's, when it is reached through its socket.
  std::int32_t peer_pid() const { return peer_pid_; }

 private:
  void attempt(const std::function<void()>& step);
  void begin_vsock(std::int64_t timeout_ns);
  void begin_unix();
  void read_greeting();
  void finish(const std::string& problem);

  EventLoop& loop_;
  GuestAddress guest_;
  std::uint32_t port_;
  std::function<void(File, const std::string&)> done_;
  File socket_;
  std::string greeting_;
  std::int32_t peer_pid_ = 0;
  EventLoop::Registration waiting_;
  EventLoop::Registration deadline_;
};

}  // namespace tsync
