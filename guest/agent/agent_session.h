#pragma once

#include <functional>
#include <memory>

#include "common/ftrace/capture.h"
#include "guest/agent/buffer_budget.h"
#include "guest/agent/prober.h"
#include "proto/link/event_loop.h"
#include "proto/machine/responder.h"

namespace tsync {

// Carries out one connection's Responder against this machine's tracefs.
class AgentSession : private Responder::Effects {
 public:
  // `finished` runs on the loop once the instances are gone; the session may then be destroyed.
  AgentSession(EventLoop& loop, File socket, BufferBudget& budget, std::function<void()> finished);

  void abort(const std::string& reason);

 private:
  void send(const wire::Message& message) override;
  wire::Hello introduce() override;
  void begin_configure(const wire::Configure& configure) override;
  void begin_probe(const wire::Probe& probe) override;
  Anchor start_tracing() override;
  void begin_flush() override;
  void begin_stop() override;
  void end(const std::string& problem) override;

  void tick();
  void report(wire::Message result);
  void in_background(std::function<wire::Message()> job);

  EventLoop& loop_;
  BufferBudget& budget_;
  BufferBudget::Share buffers_;
  std::function<void()> finished_;
  Responder responder_;
  std::unique_ptr<Link> link_;
  EventLoop::Registration timer_;
  std::unique_ptr<TraceClock> clock_;
  std::unique_ptr<Prober> prober_;
  std::unique_ptr<Capture> capture_;
  Workers worker_{1};
};

}  // namespace tsync
