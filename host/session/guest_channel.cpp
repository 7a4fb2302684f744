#include "host/session/guest_channel.h"

#include <deque>

#include "common/base/random.h"
#include "common/base/units.h"
#include "common/base/version.h"
#include "host/session/host_key.h"
#include "host/sync/exit_matcher.h"
#include "proto/machine/pace.h"
#include "proto/wire/handshake.h"

namespace tsync {

GuestChannel::GuestChannel(EventLoop& loop, const GuestAddress& guest, const wire::HostKey& key,
                           std::uint32_t port, std::int64_t timeout_ns, std::function<void()> changed)
    : controller_(*this, timeout_ns),
      key_(key),
      cid_(guest.socket_path.empty() ? guest.cid : 0),
      timeout_ns_(timeout_ns),
      changed_(std::move(changed)),
      dialer_(std::make_unique<Dialer>(loop, guest, port, timeout_ns,
                                       [this, &loop](File socket, const std::string& problem) {
                                         connected(loop, std::move(socket), problem);
                                       })) {}

void GuestChannel::connected(EventLoop& loop, File socket, const std::string& problem) {
  if (!socket) controller_.on_closed(problem);
  if (controller_.ended()) return report();
  const auto on_message = [this](wire::Message message) {
    controller_.on_message(std::move(message), steady_ns());
    report();
  };
  const auto on_closed = [this](const std::string& reason) {
    controller_.on_closed("the connection to its agent ended: " + reason);
    report();
  };
  link_ = loop.adopt(std::move(socket), {on_message, on_closed});
  controller_.greet(steady_ns());
}

void GuestChannel::report() {
  if (controller_.ended()) link_.reset();
  changed_();
}

void GuestChannel::answer(const wire::Challenge& challenge) {
  wire::ProvenHost host = wire::prove(key_, challenge, cid_);
  link_->send(host.proof);
  if (host.cipher) link_->seal_with(std::move(host.cipher));
}

std::string GuestChannel::failure() const {
  const std::string& reason = controller_.failure();
  if (controller_.fault() == Controller::Fault::kOldAgent)
    return fmt::format("{}; in the guest, install tsync-guest {}, then run: {}", reason, kRelease,
                       trust_command(key_.public_key()));
  if (controller_.fault() == Controller::Fault::kUntrustedKey)
    return fmt::format("{}; in the guest, run: {}", reason, trust_command(key_.public_key()));
  return reason;
}

void GuestChannel::store_in(JournalWriter& journal, Workers& disk, AnchorLog anchors) {
  journal_ = &journal;
  disk_ = &disk;
  anchors_ = std::move(anchors);
}

void GuestChannel::keep(const Pages& pages) {
  journal_->append_pages(pages.cpu, pages.data, controller_.layout());
  if (journal_->full()) disk_->run(link_->pause());  // the disk takes its jobs in order
}

std::uint32_t GuestChannel::pick_probe_number() { return probe_number_from(unguessable_number()); }

void GuestChannel::tick(const std::vector<std::int32_t>& vcpu_threads) {
  using Excuse = Controller::Excuse;

  if (!link_) return;
  const std::int64_t now = steady_ns();
  const bool still = now - controller_.last_heard() > 2 * heartbeat_interval(timeout_ns_) &&
                     pulse_.stands_still(vcpu_threads, now);
  excuse_ = link_->paused() ? Excuse::kHostReadsNothing : still ? Excuse::kVmStandsStill : Excuse::kNone;
  controller_.on_tick(now, excuse_);
  if (controller_.ended()) link_.reset();
}

void GuestChannel::close() {
  link_ ? controller_.close(steady_ns()) : controller_.on_closed("it was not reached in time");
}

std::vector<AgentAnswer> greet_agents(const std::vector<GuestAddress>& guests, std::uint32_t port,
                                      std::int64_t timeout_ns) {
  std::vector<AgentAnswer> answers(guests.size());
  std::optional<wire::HostKey> key;
  try {
    if (!guests.empty()) key = load_host_key();
  } catch (const Error& error) {
    return {guests.size(), {.problem = error.what()}};
  }
  EventLoop loop;
  std::deque<GuestChannel> channels;
  const auto look = [&] {
    for (std::size_t i = 0; i < channels.size(); ++i) {
      const Controller& controller = channels[i].controller();
      answers[i].problem = channels[i].failure();
      answers[i].peer_pid = channels[i].peer_pid();
      if (controller.state() != Controller::State::kGreeted) continue;
      answers[i].hello = controller.agent();
      channels[i].close();
    }
    if (std::all_of(channels.begin(), channels.end(), [](auto& c) { return c.controller().ended(); }))
      loop.stop();
  };
  for (const GuestAddress& guest : guests) channels.emplace_back(loop, guest, *key, port, timeout_ns, look);
  EventLoop::Registration timer;
  std::function<void()> tick = [&] {
    for (GuestChannel& channel : channels) channel.tick({});
    look();
    timer = loop.after(100 * kNsPerMs, tick);
  };
  tick();
  loop.run();
  return answers;
}

}  // namespace tsync
