#pragma once

#include <functional>
#include <memory>

#include "common/ftrace/capture.h"
#include "guest/agent/admission.h"
#include "guest/agent/buffer_budget.h"
#include "guest/agent/prober.h"
#include "proto/link/event_loop.h"
#include "proto/link/vsock.h"
#include "proto/machine/responder.h"

namespace tsync {

// Carries out one connection's Responder against this machine's tracefs.
class AgentSession : private Responder::Effects {
 public:
  // `finished` runs on the loop once the instances are gone; the session may then be destroyed.
  AgentSession(EventLoop& loop, vsock::Peer peer, Admission& admission, BufferBudget& budget,
               std::function<void()> finished);

  void abort(const std::string& reason);
  bool admitted() const { return seat_ != nullptr; }

 private:
  void send(const wire::Message& message) override;
  wire::Challenge challenge() override { return challenger_.challenge(); }
  std::optional<wire::Refusal> admit(const wire::Proof& proof) override;
  wire::Hello introduce() override;
  Anchor read_clocks() override;
  void begin_configure(const wire::Configure& configure) override;
  void begin_probe(const wire::Probe& probe) override;
  Anchor start_tracing() override;
  void begin_release() override;
  void begin_hold() override;
  void begin_stop() override;
  void end(const std::string& problem) override;

  void tick();
  void report(wire::Message result);
  void in_background(std::function<wire::Message()> job);

  EventLoop& loop_;
  std::uint32_t own_cid_;
  Admission& admission_;
  wire::Challenger challenger_;
  Admission::Seat seat_;
  BufferBudget& budget_;
  BufferBudget::Share buffers_;
  std::function<void()> finished_;
  CpuList online_;  // as the host was last told
  Responder responder_;
  std::unique_ptr<Link> link_;
  EventLoop::Registration timer_;
  std::unique_ptr<TraceClock> clock_;
  std::unique_ptr<Prober> prober_;
  std::unique_ptr<Capture> capture_;
  Workers worker_{1};
};

}  // namespace tsync
