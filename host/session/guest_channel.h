#pragma once

#include <functional>
#include <memory>

#include "host/session/anchor_log.h"
#include "host/session/dialer.h"
#include "host/session/guest_sync.h"
#include "host/spool/journal.h"
#include "host/vm/pulse.h"
#include "proto/machine/controller.h"
#include "proto/wire/keys.h"

namespace tsync {

// The connection to one agent: its Controller, on a socket.
class GuestChannel : private Controller::Effects {
 public:
  // Connects and greets. `changed` runs on the loop after anything that may have changed the state.
  GuestChannel(EventLoop& loop, const GuestAddress& guest, const wire::HostKey& key, std::uint32_t port,
               std::int64_t timeout_ns, std::function<void()> changed);

  // Before configuring, and before probing.
  void store_in(JournalWriter& journal, Workers& disk, AnchorLog anchors);
  void probe_with(GuestSync& sync) { sync_ = &sync; }

  Controller& controller() { return controller_; }
  const Controller& controller() const { return controller_; }
  std::int32_t peer_pid() const { return dialer_->peer_pid(); }
  const AnchorLog& anchors() const { return anchors_; }
  // The controller's, with the fix.
  std::string failure() const;
  bool stands_still() const { return excuse_ == Controller::Excuse::kVmStandsStill; }
  bool held_up() const { return excuse_ == Controller::Excuse::kHostReadsNothing; }

  void tick(const std::vector<std::int32_t>& vcpu_threads);
  // Says goodbye, or stops connecting.
  void close();

 private:
  void send(const wire::Message& message) override { link_->send(message); }
  void answer(const wire::Challenge& challenge) override;
  HostStamp read_trace_clock() override { return sync_ != nullptr ? sync_->now() : HostStamp{}; }
  std::uint32_t pick_probe_number() override;
  void probe_leaves(const wire::Probe& probe) override { sync_->probe_leaves(probe); }
  void probed(const wire::ProbeReply& reply, const Bracket& round_trip) override {
    sync_->probed(reply, round_trip);
  }
  void keep(const Metadata& metadata) override { journal_->append(metadata); }
  void keep(const Pages& pages) override;
  void keep(const Anchor& anchor) override { anchors_.add(anchor); }

  void connected(EventLoop& loop, File socket, const std::string& problem);
  void report();

  Controller controller_;
  const wire::HostKey& key_;
  std::uint32_t cid_;
  std::int64_t timeout_ns_;
  std::function<void()> changed_;
  VmPulse pulse_;
  Controller::Excuse excuse_ = Controller::Excuse::kNone;
  AnchorLog anchors_;
  Workers* disk_ = nullptr;
  std::unique_ptr<Dialer> dialer_;
  std::unique_ptr<Link> link_;
  JournalWriter* journal_ = nullptr;
  GuestSync* sync_ = nullptr;
};

struct AgentAnswer {
  std::optional<wire::Hello> hello;
  std::string problem;
  std::int32_t peer_pid = 0;  // behind a Unix socket
};

// Greets each guest's agent, side by side, and hangs up.
std::vector<AgentAnswer> greet_agents(const std::vector<GuestAddress>& guests, std::uint32_t port,
                                      std::int64_t timeout_ns);

}  // namespace tsync
