#include "guest/agent/agent_session.h"

#include "common/base/cpus.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/base/version.h"
#include "common/ftrace/x86.h"

namespace tsync {
AgentSession::AgentSession(EventLoop& loop, vsock::Peer peer, Admission& admission, BufferBudget& budget,
                           std::function<void()> finished)
    : loop_(loop),
      own_cid_(peer.own_cid),
      admission_(admission),
      budget_(budget),
      finished_(std::move(finished)),
      responder_(*this, steady_ns()) {
  link_ = loop.adopt(std::move(peer.socket),
                     {.message = [this](const wire::Message& message) { responder_.on_message(message); },
                      .closed = [this](const std::string& reason) { responder_.on_closed(reason); }});
  tick();
}

void AgentSession::abort(const std::string& reason) { responder_.on_done(wire::Refusal{reason}); }

void AgentSession::tick() {
  const std::int64_t now = steady_ns();
  timer_ = loop_.after(responder_.on_tick(now) - now, [this] { tick(); });
  if (responder_.state() < Responder::State::kConfigured || responder_.state() > Responder::State::kHolding)
    return;
  try {
    if (const CpuList online = online_cpus(); std::exchange(online_, online) != online)
      send(wire::OnlineCpus{online});
  } catch (const Error& error) {
    log::debug(error.what());
  }
}

void AgentSession::send(const wire::Message& message) { link_->send(message); }

void AgentSession::report(wire::Message result) {
  loop_.post([this, result = std::move(result)] { responder_.on_done(result); });
}

void AgentSession::in_background(std::function<wire::Message()> job) {
  worker_.run([this, job = std::move(job)] {
    try {
      report(job());
    } catch (const std::exception& error) {
      report(wire::Refusal{error.what()});
    }
  });
}

std::optional<wire::Refusal> AgentSession::admit(const wire::Proof& proof) {
  Admission::Verdict verdict = admission_.judge(challenger_, proof, own_cid_);
  seat_ = std::move(verdict.seat);
  if (verdict.cipher) link_->seal_with(std::move(verdict.cipher));
  return verdict.refusal;
}

Anchor AgentSession::read_clocks() {
  try {
    return clock_->anchor();
  } catch (const Error&) {
    return {};  // the heartbeat matters more
  }
}

wire::Hello AgentSession::introduce() {
  // Read once: it takes a kernel lock that removing an instance can hold for seconds, and this is the loop.
  static const auto clocks = available_clocks();
  wire::Hello hello{.release = kRelease,
                    .uname = describe_machine(),
                    .cpu_count = possible_cpus().back() + 1,
                    .online_cpus = online_ = online_cpus(),
                    .clocks = clocks,
                    .system_wide_clocks = system_wide_clocks(),
                    .isolated_cpus = isolated_cpus()};
  if (x86::kPresent) hello.abilities.emplace_back(wire::kExitProbes);
  if (PtpKvm::find()) hello.abilities.emplace_back(wire::kPtpKvm);
  return hello;
}

void AgentSession::begin_configure(const wire::Configure& configure) {
  timer_ = loop_.after(0, [this] { tick(); });  // the host has just set the pace
  buffers_ = budget_.take(configure.spec.buffer_kb, online_cpus().size());
  in_background([this, configure]() -> wire::Message {
    if (!contains(available_clocks(), configure.clock)) fail("this kernel has no such trace clock");
    const CaptureSink sink{
        [this](Metadata piece) { link_->send_from_worker(std::move(piece)); },
        [this](std::uint32_t cpu, std::string_view pages) { link_->send_pages_from_worker(cpu, pages); },
        [this](std::string cause) { link_->send_from_worker(wire::Triggered{std::move(cause)}); },
        [this](const std::string& problem) { report(wire::Refusal{problem}); }};
    clock_ = std::make_unique<TraceClock>(configure.clock);  // first, while the top buffer has its own clock
    // The host's kvm_exit events point into this kernel.
    capture_ = std::make_unique<Capture>(configure.spec, configure.clock, sink, SymbolNeed::kLasting);
    prober_ = std::make_unique<Prober>(*clock_, [this](wire::ProbeReply reply) { report(std::move(reply)); });
    log::info("set up to trace for the host");
    return wire::Configured{capture_->layout()};
  });
}

void AgentSession::begin_probe(const wire::Probe& probe) { prober_->begin(probe); }

Anchor AgentSession::start_tracing() {
  capture_->start();
  return clock_->anchor();
}

// On the worker, to keep its order with a hold that is under way.
void AgentSession::begin_release() {
  worker_.run([this] { capture_->release(); });
}

void AgentSession::begin_hold() {
  in_background([this]() -> wire::Message {
    capture_->hold();
    return wire::Held{clock_->anchor()};
  });
}

void AgentSession::begin_stop() {
  in_background([this]() -> wire::Message {
    const Anchor anchor = clock_->anchor();
    capture_->stop();
    return wire::Stopped{anchor};
  });
}

void AgentSession::end(const std::string& problem) {
  if (!problem.empty()) admitted() ? log::warn("session ended: " + problem) : admission_.log_refusal(problem);
  link_->release_workers();
  worker_.run([this] {
    capture_.reset();
    prober_.reset();
    clock_.reset();
    loop_.post(finished_);  // after all that those threads have posted
  });
}

}  // namespace tsync
