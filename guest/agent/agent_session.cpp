#include "guest/agent/agent_session.h"

#include "common/base/cpus.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/base/version.h"
#include "common/ftrace/x86.h"

namespace tsync {
AgentSession::AgentSession(EventLoop& loop, File socket, BufferBudget& budget, std::function<void()> finished)
    : loop_(loop), budget_(budget), finished_(std::move(finished)), responder_(*this, steady_ns()) {
  link_ = loop.adopt(
      std::move(socket),
      {.message = [this](const wire::Message& message) { responder_.on_message(message, steady_ns()); },
       .closed = [this](const std::string& reason) { responder_.on_closed(reason); }});
  tick();
}

void AgentSession::abort(const std::string& reason) { responder_.on_done(wire::Refusal{reason}); }

void AgentSession::tick() {
  const std::int64_t now = steady_ns();
  timer_ = loop_.after(responder_.on_tick(now) - now, [this] { tick(); });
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

wire::Hello AgentSession::introduce() {
  // Read once: it takes a kernel lock that removing an instance can hold for seconds, and this is the loop.
  static const auto clocks = available_clocks();
  wire::Hello hello{.release = kRelease,
                    .uname = describe_machine(),
                    .cpu_count = possible_cpus().back() + 1,
                    .online_cpus = online_cpus(),
                    .clocks = clocks,
                    .system_wide_clocks = system_wide_clocks()};
  if (x86::kPresent) hello.abilities.emplace_back(wire::kExitProbes);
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
        [this](std::string cause) { link_->send_from_worker(wire::Triggered{std::move(cause)}); }};
    capture_ = std::make_unique<Capture>(configure.spec, configure.clock, sink);
    clock_ = std::make_unique<TraceClock>(configure.clock);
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

void AgentSession::begin_flush() {
  in_background([this]() -> wire::Message {
    const Anchor anchor = clock_->anchor();
    capture_->flush();
    return wire::Flushed{anchor};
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
  if (!problem.empty()) log::warn("session ended: " + problem);
  link_->release_workers();
  worker_.run([this] {
    capture_.reset();
    prober_.reset();
    clock_.reset();
    loop_.post(finished_);  // after all that those threads have posted
  });
}

}  // namespace tsync
