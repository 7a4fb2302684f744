#include "proto/machine/responder.h"

#include <utility>

#include "common/base/error.h"
#include "common/base/version.h"
#include "proto/machine/pace.h"

namespace tsync {
namespace {

constexpr std::int64_t kIdleTimeout = 10 * kNsPerSecond;
constexpr std::int64_t kLongestTimeout = kNsPerSecond * 3600 * 24;

}  // namespace

Responder::Responder(Effects& effects, std::int64_t now)
    : effects_(effects), last_tick_(now), timeout_(kIdleTimeout) {}

void Responder::advance(State from, State to) {
  if (state_ != from) fail("the host sent a message out of turn");
  state_ = to;
}

void Responder::handle(const wire::Message& message) {
  if (const auto* probe = std::get_if<wire::Probe>(&message)) {
    const bool allowed = state_ >= State::kConfigured && probe->cpu < cpu_count_ &&
                         std::max(probe->exits, probe->wall_readings) <= wire::kMaxExitsPerProbe;
    if (!allowed || !probing_.insert(probe->cpu).second) fail("the host sent an impossible probe");
    effects_.begin_probe(*probe);
  } else if (const auto* hello = std::get_if<wire::Hello>(&message)) {
    advance(State::kGreeting, State::kChallenging);
    if (const auto problem = wire::incompatibility(*hello, {.release = kRelease})) throw Error(*problem);
    effects_.send(effects_.challenge());
  } else if (const auto* proof = std::get_if<wire::Proof>(&message); proof && state_ == State::kChallenging) {
    if (const auto refusal = effects_.admit(*proof)) return refuse(*refusal);
    state_ = State::kGreeted;
    const wire::Hello own = effects_.introduce();
    cpu_count_ = own.cpu_count;
    effects_.send(own);
  } else if (const auto* configure = std::get_if<wire::Configure>(&message)) {
    advance(State::kGreeted, State::kConfiguring);
    timeout_ = std::clamp<std::int64_t>(configure->timeout_ns, 0, kLongestTimeout);
    holding_ = configure->spec.hold;
    effects_.begin_configure(*configure);
  } else if (std::holds_alternative<wire::Start>(message)) {
    advance(State::kConfigured, State::kTracing);
    effects_.send(wire::Started{effects_.start_tracing()});
  } else if (std::holds_alternative<wire::Release>(message) && holding_) {
    if (state_ != State::kHolding) advance(State::kTracing, State::kTracing);
    effects_.begin_release();
  } else if (std::holds_alternative<wire::Hold>(message) && holding_) {
    advance(State::kTracing, State::kHolding);
    effects_.begin_hold();
  } else if (std::holds_alternative<wire::Stop>(message)) {
    advance(State::kTracing, State::kStopping);
    effects_.begin_stop();
  } else if (std::holds_alternative<wire::Goodbye>(message)) {
    on_closed("");
  } else if (!std::holds_alternative<wire::Heartbeat>(message) || state_ < State::kGreeted) {
    fail("the host sent a message out of turn");
  }
}

void Responder::on_message(const wire::Message& message) {
  if (state_ == State::kEnded) return;
  silence_ = 0;
  try {
    handle(message);
  } catch (const Error& error) {
    refuse({error.what()});
  }
}

void Responder::on_done(const wire::Message& result) {
  if (state_ == State::kEnded) return;
  if (const auto* refusal = std::get_if<wire::Refusal>(&result)) return refuse(*refusal);
  if (const auto* reply = std::get_if<wire::ProbeReply>(&result)) probing_.erase(reply->cpu);
  if (std::holds_alternative<wire::Configured>(result)) state_ = State::kConfigured;
  if (std::holds_alternative<wire::Held>(result)) state_ = State::kTracing;
  if (std::holds_alternative<wire::Stopped>(result)) state_ = State::kStopped;
  effects_.send(result);
}

void Responder::refuse(const wire::Refusal& refusal) {
  effects_.send(refusal);
  on_closed(refusal.reason);
}

void Responder::on_closed(const std::string& reason) {
  if (state_ == State::kEnded) return;
  state_ = State::kEnded;
  effects_.end(reason);
}

std::int64_t Responder::on_tick(std::int64_t now) {
  // Time in which this VM stood still is no silence of the host's.
  silence_ += std::min(now - std::exchange(last_tick_, now), 2 * heartbeat_interval(timeout_));
  const std::int64_t patience = state_ < State::kConfiguring ? kIdleTimeout : 2 * timeout_ + kIdleTimeout;
  if (silence_ > patience) on_closed("the host fell silent");
  if (state_ >= State::kConfiguring && state_ != State::kEnded)
    effects_.send(wire::Heartbeat{state_ >= State::kTracing ? effects_.read_clocks() : Anchor{}});
  return now + heartbeat_interval(timeout_);
}

}  // namespace tsync
