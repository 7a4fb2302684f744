#pragma once

#include <set>
#include <string>

#include "proto/wire/messages.h"

namespace tsync {

// The agent's end of one connection. Like Controller it does no I/O. Slow work is begun through
// Effects, and its end is reported back with on_done().
class Responder {
 public:
  enum class State {
    kGreeting,
    kChallenging,
    kGreeted,
    kConfiguring,
    kConfigured,
    kTracing,
    kHolding,
    kStopping,
    kStopped,
    kEnded
  };

  class Effects {
   public:
    virtual ~Effects() = default;
    virtual void send(const wire::Message& message) = 0;
    virtual wire::Challenge challenge() = 0;
    // None if this host may trace.
    virtual std::optional<wire::Refusal> admit(const wire::Proof& proof) = 0;
    virtual wire::Hello introduce() = 0;
    virtual Anchor read_clocks() = 0;
    virtual void begin_configure(const wire::Configure& configure) = 0;
    virtual void begin_probe(const wire::Probe& probe) = 0;
    virtual Anchor start_tracing() = 0;
    virtual void begin_release() = 0;
    virtual void begin_hold() = 0;
    virtual void begin_stop() = 0;
    // Release everything, then close. `problem` is empty after a goodbye.
    virtual void end(const std::string& problem) = 0;
  };

  Responder(Effects& effects, std::int64_t now);

  void on_message(const wire::Message& message);
  void on_done(const wire::Message& result);  // Configured, ProbeReply, Held, Stopped or Refusal
  void on_closed(const std::string& reason);
  // Returns when it wants the next tick: the agent wakes the guest no more than it must.
  std::int64_t on_tick(std::int64_t now);

  State state() const { return state_; }

 private:
  void handle(const wire::Message& message);
  void advance(State from, State to);
  void refuse(const wire::Refusal& refusal);

  Effects& effects_;
  State state_ = State::kGreeting;
  std::int64_t last_tick_;
  std::int64_t silence_ = 0;
  std::int64_t timeout_;
  std::uint32_t cpu_count_ = 0;
  bool holding_ = false;
  std::set<std::uint32_t> probing_;
};

}  // namespace tsync
