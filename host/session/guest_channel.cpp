#include "host/session/guest_channel.h"

#include <deque>

#include "common/base/random.h"
#include "common/base/units.h"
#include "host/sync/exit_matcher.h"

namespace tsync {

GuestChannel::GuestChannel(EventLoop& loop, const GuestAddress& guest, std::uint32_t port,
                           std::int64_t timeout_ns, std::function<void()> changed)
    : controller_(*this, timeout_ns),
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

void GuestChannel::probe_with(const TraceClock& clock, Listener& listener) {
  clock_ = &clock;
  listener_ = &listener;
}

std::uint32_t GuestChannel::pick_probe_number() { return probe_number_from(unguessable_number()); }

void GuestChannel::tick() {
  if (link_) controller_.on_tick(steady_ns());
  if (controller_.ended()) link_.reset();
}

void GuestChannel::close() {
  link_ ? controller_.close(steady_ns()) : controller_.on_closed("it was not reached in time");
}

std::vector<AgentAnswer> greet_agents(const std::vector<GuestAddress>& guests, std::uint32_t port,
                                      std::int64_t timeout_ns) {
  EventLoop loop;
  std::deque<GuestChannel> channels;
  std::vector<AgentAnswer> answers(guests.size());
  const auto look = [&] {
    for (std::size_t i = 0; i < channels.size(); ++i) {
      const Controller& controller = channels[i].controller();
      answers[i].problem = controller.failure();
      if (controller.state() != Controller::State::kGreeted) continue;
      answers[i].hello = controller.agent();
      channels[i].close();
    }
    if (std::all_of(channels.begin(), channels.end(), [](auto& c) { return c.controller().ended(); }))
      loop.stop();
  };
  for (const GuestAddress& guest : guests) channels.emplace_back(loop, guest, port, timeout_ns, look);
  EventLoop::Registration timer;
  std::function<void()> tick = [&] {
    for (GuestChannel& channel : channels) channel.tick();
    look();
    timer = loop.after(100 * kNsPerMs, tick);
  };
  tick();
  loop.run();
  return answers;
}

}  // namespace tsync
