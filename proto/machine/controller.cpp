#include "proto/machine/controller.h"

#include <algorithm>
#include <array>

#include "common/base/error.h"
#include "common/base/text.h"
#include "common/base/version.h"
#include "proto/machine/pace.h"

namespace tsync {
namespace {

constexpr std::size_t kMaxMetadataBytes = 128 << 20;
constexpr std::size_t kMetadataOverhead = 64;  // so that empty pieces count too
constexpr std::size_t kMaxText = 512;
// An agent that keeps talking, or whose VM stands still, gets this many timeouts to finish a step.
constexpr std::int64_t kPatience = 6;
// After this a round stops waiting for starved CPUs. Their late replies still count.
constexpr std::int64_t kRoundPatience = 2 * kNsPerSecond;

constexpr std::int64_t kLongestTick = kNsPerSecond;

wire::Hello host_hello() { return {.release = kRelease, .abilities = {std::string(wire::kExitProbes)}}; }

}  // namespace

void Controller::enter(State state, std::int64_t now) {
  state_ = state;
  entered_ = now;
}

void Controller::request(State from, const wire::Message& message, State to, std::int64_t now) {
  if (state_ != from) return;
  effects_.send(message);
  enter(to, now);
}

void Controller::greet(std::int64_t now) {
  last_heard_ = last_heartbeat_ = last_tick_ = now;
  request(State::kGreeting, host_hello(), State::kGreeting, now);
}

void Controller::configure(const std::string& clock, const TraceSpec& spec, std::int64_t now) {
  if (state_ == State::kGreeted) {  // until now the agent had no reason to speak
    last_heard_ = now;
    silence_ = 0;
  }
  request(State::kGreeted, wire::Configure{clock, spec, timeout_}, State::kConfiguring, now);
}

void Controller::start(std::int64_t now) { request(State::kConfigured, wire::Start{}, State::kStarting, now); }
void Controller::release() {
  if (state_ == State::kTracing || state_ == State::kHolding) effects_.send(wire::Release{});
}

void Controller::hold(std::int64_t now) { request(State::kTracing, wire::Hold{}, State::kHolding, now); }

void Controller::stop(std::int64_t now) { request(State::kTracing, wire::Stop{}, State::kStopping, now); }

void Controller::close(std::int64_t now) {
  if (state_ >= State::kClosing) return;
  round_deadline_.reset();
  request(state_, wire::Goodbye{}, State::kClosing, now);
}

void Controller::probe(const RoundPlan& plan, std::int64_t now) {
  if (state_ < State::kConfigured || state_ > State::kStopped || probing()) return;
  for (const auto cpu : plan.cpus) {
    if (pending_.contains(cpu)) continue;
    send_probe({{.cpu = cpu, .exits = plan.exits}, {}, plan.pings - 1, plan.wall_readings});
    ++awaited_;
  }
  if (awaited_ > 0) round_deadline_ = now + std::min(kRoundPatience, timeout_);
}

void Controller::send_probe(PendingProbe next) {
  next.probe.number = effects_.pick_probe_number();
  PendingProbe& pending = pending_[next.probe.cpu] = next;
  effects_.probe_leaves(next.probe);
  pending.sent = effects_.read_trace_clock();
  effects_.send(next.probe);
}

void Controller::accept_reply(const wire::ProbeReply& reply) {
  const HostStamp received = effects_.read_trace_clock();
  const auto found = pending_.find(reply.cpu);
  if (found == pending_.end() || found->second.probe.number != reply.number)
    fail("it answered a probe that was not sent");
  const PendingProbe pending = found->second;
  if (reply.exit_stamps.size() > pending.probe.exits ||
      reply.wall_readings.size() > pending.probe.wall_readings)
    fail("it sent more readings than were asked for");
  pending_.erase(found);
  effects_.probed(reply, {{reply.stamp}, pending.sent, received, Source::kPtp});
  if (!pending.awaited) return;
  if (reply.ran && pending.pings_left > 0) {
    const std::uint32_t readings = pending.later_wall_readings;
    send_probe({{.cpu = reply.cpu, .wall_readings = readings}, {}, pending.pings_left - 1, readings});
  } else if (--awaited_ == 0) {
    round_deadline_.reset();
  }
}

void Controller::accept_online(CpuList cpus) {
  std::sort(cpus.begin(), cpus.end());
  cpus.erase(std::unique(cpus.begin(), cpus.end()), cpus.end());
  if (agent_.cpu_count > kMaxCpus || cpus.empty() || cpus.back() >= agent_.cpu_count)
    fail("its list of CPUs is impossible");
  agent_.online_cpus = std::move(cpus);
}

void Controller::accept_hello(wire::Hello hello) {
  if (const auto problem = wire::incompatibility(host_hello(), hello)) return on_closed(*problem);

  hello.uname = hello.uname.substr(0, kMaxText);
  hello.release = hello.release.substr(0, kMaxText);
  std::sort(hello.isolated_cpus.begin(), hello.isolated_cpus.end());
  agent_ = std::move(hello);
  accept_online(agent_.online_cpus);
  state_ = State::kGreeted;
}

// Release 0.1.0 turns away all who come from an ordinary port, before it says which release it is.
void Controller::accept_refusal(const wire::Refusal& refusal) {
  using Cause = wire::Refusal::Cause;
  if (refusal.cause == Cause::kUnstated && state_ == State::kGreeting)
    return on_closed("its agent is release 0.1.0, which checks no key and must be upgraded", Fault::kOldAgent);
  on_closed(refusal.reason.substr(0, kMaxText),
            refusal.cause == Cause::kUntrustedKey ? Fault::kUntrustedKey : Fault::kConnection);
}

void Controller::expect(State first, State last) const {
  if (state_ < first || state_ > last) fail("it sent a message out of turn");
}

// Task names come for as long as tasks do, so the limit on the journal's size covers those.
void Controller::accept_metadata(const Metadata& metadata) {
  expect(State::kConfiguring, metadata.is_fixed() ? State::kConfiguring : State::kStopping);
  if (metadata.type != Metadata::Type::kTaskNames)
    metadata_bytes_ += metadata.name.size() + metadata.text.size() + kMetadataOverhead;
  if (metadata_bytes_ > kMaxMetadataBytes)
    fail("it sent more than {} of metadata", format_size(kMaxMetadataBytes));
  effects_.keep(metadata);
}

void Controller::handle(wire::Message& message, std::int64_t now) {
  if (const auto* pages = std::get_if<Pages>(&message)) {
    expect(State::kStarting, State::kStopping);
    if (pages->cpu >= agent_.cpu_count || pages->data.empty() || pages->data.size() % layout_.size != 0) {
      fail("it sent malformed pages");
    }
    effects_.keep(*pages);
  } else if (const auto* reply = std::get_if<wire::ProbeReply>(&message)) {
    accept_reply(*reply);
  } else if (const auto* metadata = std::get_if<Metadata>(&message)) {
    accept_metadata(*metadata);
  } else if (const auto* triggered = std::get_if<wire::Triggered>(&message)) {
    expect(State::kStarting, State::kStopping);
    trigger_ = triggered->cause.substr(0, kMaxText);
  } else if (const auto* heartbeat = std::get_if<wire::Heartbeat>(&message)) {
    if (state_ >= State::kTracing && state_ <= State::kStopping) effects_.keep(heartbeat->anchor);
  } else if (auto* online = std::get_if<wire::OnlineCpus>(&message)) {
    expect(State::kConfigured, State::kStopping);
    accept_online(std::move(online->cpus));
  } else if (const auto* challenge = std::get_if<wire::Challenge>(&message)) {
    if (std::exchange(challenged_, true) || state_ != State::kGreeting) fail("it sent a challenge out of turn");
    effects_.answer(*challenge);
  } else if (const auto* held = std::get_if<wire::Held>(&message)) {
    expect(State::kHolding, State::kHolding);
    effects_.keep(held->anchor);
    metadata_bytes_ = 0;  // each save is a recording of its own
    enter(State::kTracing, now);
  } else if (auto* hello = std::get_if<wire::Hello>(&message)) {
    expect(State::kGreeting, State::kGreeting);
    accept_hello(std::move(*hello));
  } else if (const auto* refusal = std::get_if<wire::Refusal>(&message)) {
    accept_refusal(*refusal);
  } else if (const auto* configured = std::get_if<wire::Configured>(&message)) {
    expect(State::kConfiguring, State::kConfiguring);
    if (!configured->layout.valid()) fail("its page layout is impossible");
    layout_ = configured->layout;
    enter(State::kConfigured, now);
  } else if (const auto* started = std::get_if<wire::Started>(&message)) {
    expect(State::kStarting, State::kStarting);
    effects_.keep(started->anchor);
    enter(State::kTracing, now);
  } else if (const auto* stopped = std::get_if<wire::Stopped>(&message)) {
    expect(State::kStopping, State::kStopping);
    effects_.keep(stopped->anchor);
    enter(State::kStopped, now);
  } else {
    fail("it sent a message that only a host sends");
  }
}

void Controller::on_message(wire::Message message, std::int64_t now) {
  if (state_ >= State::kClosing) return;
  last_heard_ = now;
  silence_ = 0;
  try {
    handle(message, now);
  } catch (const Error& error) {
    on_closed(fmt::format("the agent broke the protocol: {}", error.what()), Fault::kMisconduct);
  }
}

// Once it has stopped, the agent has delivered everything, so its loss is no failure.
void Controller::on_closed(const std::string& reason, Fault fault) {
  if (ended()) return;
  fault_ = fault;
  if (state_ < State::kStopped) failure_ = reason;
  state_ = state_ < State::kStopped ? State::kFailed : State::kDone;
}

void Controller::watch_deadlines(std::int64_t now, Excuse excuse) {
  // A tick that is late shows that we stood still ourselves, and may have messages waiting.
  const std::int64_t passed = now - std::exchange(last_tick_, now);
  const std::int64_t watched = excuse == Excuse::kHostReadsNothing ? 0 : std::min(passed, kLongestTick);
  entered_ = std::min(entered_ + passed - watched, now);
  if (excuse == Excuse::kNone) silence_ += std::min(watched, now - last_heard_);

  constexpr std::array kAwaitingAnswers = {State::kGreeting, State::kConfiguring, State::kStarting,
                                           State::kStopping, State::kClosing};
  if (!contains(kAwaitingAnswers, state_)) return;
  if (silent())
    return on_closed(
        fmt::format("its agent has been silent for {} while the VM ran", format_duration(now - last_heard_)));
  if ((now - entered_) / kPatience <= timeout_) return;
  on_closed(excuse == Excuse::kVmStandsStill ? fmt::format("the VM has stood still for {}, paused or starved",
                                                           format_duration(now - last_heard_))
                                             : "the agent talks but makes no progress; raise --timeout");
}

void Controller::on_tick(std::int64_t now, Excuse excuse) {
  watch_deadlines(now, excuse);
  if (ended()) return;
  if (round_deadline_ && now >= *round_deadline_) {
    for (auto& [cpu, pending] : pending_) pending.awaited = false;
    awaited_ = 0;
    round_deadline_.reset();
  }
  if (state_ > State::kGreeting && state_ < State::kClosing &&
      now - last_heartbeat_ >= heartbeat_interval(timeout_)) {
    last_heartbeat_ = now;
    effects_.send(wire::Heartbeat{});
  }
}

}  // namespace tsync
