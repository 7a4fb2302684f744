#pragma once

#include <map>
#include <optional>
#include <string>

#include "common/base/cpus.h"
#include "common/clock/evidence.h"
#include "proto/wire/messages.h"

namespace tsync {

struct RoundPlan {
  CpuList cpus;
  std::uint32_t pings = 1;          // probes to each CPU, one after another
  std::uint32_t exits = 0;          // readings between exits, asked for in the first of them
  std::uint32_t wall_readings = 0;  // asked for in each of the others
};

// The host's end of one connection. It does no I/O: messages and the time (steady nanoseconds) come
// in, and it acts through Effects, which must not call back into it. The agent is not trusted.
class Controller {
 public:
  enum class State {
    kGreeting,
    kGreeted,
    kConfiguring,
    kConfigured,
    kStarting,
    kTracing,
    kHolding,
    kStopping,
    kStopped,
    kClosing,
    kDone,
    kFailed
  };

  class Effects {
   public:
    virtual ~Effects() = default;
    virtual void send(const wire::Message& message) = 0;
    // Sends the proof.
    virtual void answer(const wire::Challenge& challenge) = 0;
    virtual HostStamp read_trace_clock() = 0;
    virtual std::uint32_t pick_probe_number() = 0;
    virtual void probe_leaves(const wire::Probe& probe) = 0;
    virtual void probed(const wire::ProbeReply& reply, const Bracket& round_trip) = 0;
    virtual void keep(const Metadata& metadata) = 0;
    virtual void keep(const Pages& pages) = 0;
    virtual void keep(const Anchor& anchor) = 0;
  };

  // Why the agent cannot be heard, through no fault of its own.
  enum class Excuse { kNone, kVmStandsStill, kHostReadsNothing };
  enum class Fault { kConnection, kMisconduct, kUntrustedKey, kOldAgent };

  Controller(Effects& effects, std::int64_t timeout_ns) : effects_(effects), timeout_(timeout_ns) {}

  // Each is ignored in a state that does not allow it.
  void greet(std::int64_t now);
  void configure(const std::string& clock, const TraceSpec& spec, std::int64_t now);
  void start(std::int64_t now);
  void release();  // a flight recorder's pages
  void hold(std::int64_t now);
  void stop(std::int64_t now);
  void close(std::int64_t now);
  // Probes all the CPUs side by side. One that has not answered its last probe is left out.
  void probe(const RoundPlan& plan, std::int64_t now);

  void on_message(wire::Message message, std::int64_t now);
  void on_closed(const std::string& reason, Fault fault = Fault::kConnection);
  // At least ten times a second. No silence ends a connection while it traces: that may be the very stall.
  void on_tick(std::int64_t now, Excuse excuse = Excuse::kNone);

  State state() const { return state_; }
  bool ended() const { return state_ >= State::kDone; }
  bool probing() const { return !ended() && round_deadline_.has_value(); }
  std::int64_t last_heard() const { return last_heard_; }
  // For longer than the timeout, with no excuse.
  bool silent() const { return silence_ > timeout_; }
  // What the agent says has tripped its flight recorder; told once.
  std::optional<std::string> take_trigger() { return std::exchange(trigger_, std::nullopt); }
  const std::string& failure() const { return failure_; }
  Fault fault() const { return fault_; }
  const wire::Hello& agent() const { return agent_; }
  const PageLayout& layout() const { return layout_; }

 private:
  struct PendingProbe {
    wire::Probe probe;
    HostStamp sent;
    std::uint32_t pings_left = 0;
    std::uint32_t later_wall_readings = 0;
    bool awaited = true;  // by the current round
  };

  void enter(State state, std::int64_t now);
  void request(State from, const wire::Message& message, State to, std::int64_t now);
  void send_probe(PendingProbe next);
  void accept_online(CpuList cpus);
  void expect(State first, State last) const;
  void handle(wire::Message& message, std::int64_t now);
  void accept_hello(wire::Hello hello);
  void accept_metadata(const Metadata& metadata);
  void accept_reply(const wire::ProbeReply& reply);
  void accept_refusal(const wire::Refusal& refusal);
  void watch_deadlines(std::int64_t now, Excuse excuse);

  Effects& effects_;
  std::int64_t timeout_;
  State state_ = State::kGreeting;
  std::int64_t entered_ = 0;
  std::int64_t last_heard_ = 0;
  std::int64_t last_heartbeat_ = 0;
  std::int64_t last_tick_ = 0;
  std::int64_t silence_ = 0;
  bool challenged_ = false;
  Fault fault_ = Fault::kConnection;
  std::optional<std::int64_t> round_deadline_;
  std::map<std::uint32_t, PendingProbe> pending_;
  std::size_t awaited_ = 0;
  std::size_t metadata_bytes_ = 0;
  wire::Hello agent_;
  PageLayout layout_;

  std::optional<std::string> trigger_;
  std::string failure_;
};

}  // namespace tsync
