#pragma once

#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "proto/link/event_loop.h"
#include "proto/wire/handshake.h"
#include "tests/support/fake_guest.h"

namespace tsync {

// An agent of 8 vCPUs on the socket FOLDER/NAME, behind a stand-in for Firecracker's handshake, for one
// session. "mute" stops answering while it traces, "liar" sends a CPU that it does not have, and "hose" never
// stops.
class FakeAgent : Responder::Effects {
 public:
  FakeAgent(EventLoop& loop, const std::string& folder, std::string name,
            std::function<void(std::uint64_t events)> ended)
      : loop_(loop),
        name_(std::move(name)),
        ended_(std::move(ended)),
        listener_(socket(AF_UNIX, SOCK_STREAM, 0), name_) {
    sockaddr_un address{.sun_family = AF_UNIX};
    (folder + "/" + name_).copy(address.sun_path, sizeof address.sun_path - 1);
    if (bind(listener_.descriptor(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0)
      fail("cannot bind {}: {}", name_, errno_text());
    listen(listener_.descriptor(), 1);
    waiting_ = loop.when_ready(listener_, false, [this] { accept_host(); });
  }

 private:
  static constexpr std::string_view kCounted = "cpus-";  // a name that gives another number of vCPUs

  void accept_host() {
    File socket(accept(listener_.descriptor(), nullptr, nullptr), name_);
    std::string request;
    for (char next = 0; !request.ends_with('\n') && read(socket.descriptor(), &next, 1) == 1;) request += next;
    if (request != "CONNECT 824\n") fail("the host said '{}'", request);
    socket.write("OK 1073741824\n");
    responder_.emplace(static_cast<Effects&>(*this), steady_ns());
    link_ = loop_.adopt(std::move(socket),
                        {[this](const wire::Message& message) { responder_->on_message(message); },
                         [this](const std::string& reason) { responder_->on_closed(reason); }});
    tick();
  }

  void tick() {
    waiting_ = loop_.after(250 * kNsPerMs, [this] { tick(); });
    responder_->on_tick(steady_ns());
    if (responder_->state() != Responder::State::kTracing) return;
    const bool turned = ++ticks_ > 1;
    muted_ = turned && name_ == "mute";
    if (turned && name_ == "liar") return send(FakeGuest::page(cpus_, 0));
    for (std::uint32_t page = 0; page < (name_ == "hose" ? 256 : cpus_) && !muted_; ++page) {
      send(FakeGuest::page(page % cpus_, FakeGuest::now()));
      events_ += FakeGuest::kEventsPerPage;
    }
  }

  void answer(const wire::Message& result) {
    loop_.post([this, result] { responder_->on_done(result); });
  }

  void send(const wire::Message& message) override {
    if (link_ && !muted_) link_->send(message);
  }
  wire::Challenge challenge() override { return challenger_.challenge(); }
  std::optional<wire::Refusal> admit(const wire::Proof& proof) override {
    link_->seal_with(challenger_.verify(proof, 3));
    return std::nullopt;
  }
  Anchor read_clocks() override { return {}; }
  wire::Hello introduce() override { return FakeGuest::hello(cpus_); }
  void begin_configure(const wire::Configure&) override {
    for (const Metadata& piece : FakeGuest::metadata()) send(piece);
    answer(wire::Configured{});
  }
  void begin_probe(const wire::Probe& probe) override {
    answer(wire::ProbeReply{probe.cpu, probe.number, true, FakeGuest::now()});
  }
  Anchor start_tracing() override { return {FakeGuest::now()}; }
  void begin_release() override {}
  void begin_hold() override { answer(wire::Held{}); }
  void begin_stop() override { answer(wire::Stopped{{FakeGuest::now()}}); }
  void end(const std::string&) override {
    loop_.post([this] {
      link_.reset();
      ended_(events_);
    });
  }

  EventLoop& loop_;
  std::string name_;
  std::uint32_t cpus_ =
      name_.starts_with(kCounted) ? static_cast<std::uint32_t>(std::stoul(name_.substr(kCounted.size()))) : 8;
  std::function<void(std::uint64_t)> ended_;
  File listener_;
  EventLoop::Registration waiting_;
  wire::Challenger challenger_;
  std::optional<Responder> responder_;
  std::unique_ptr<Link> link_;
  std::uint64_t events_ = 0;
  int ticks_ = 0;
  bool muted_ = false;
};

}  // namespace tsync
