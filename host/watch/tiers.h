#pragma once

#include <future>

#include "common/base/workers.h"
#include "host/watch/budget.h"
#include "host/watch/close_look.h"
#include "host/watch/ring.h"

namespace tsync {

// Keeps each tier of tracing on while it is wanted and can be afforded. What is slow happens on a thread of its
// own.
class Tiers {
 public:
  Tiers(Kernel& kernel, const WatchSettings& settings);
  ~Tiers();

  // `exits` are those of all VMs, and `close_exits` those of the one under the close look.
  void close_second(const HostSecond& host, std::uint64_t exits, std::uint64_t close_exits, bool is_quiet);

  const Budget& budget() const { return budget_; }
  // Null where that tier is off.
  const std::shared_ptr<Ring>& ring();
  const std::shared_ptr<CloseLook>& close_look() const { return close_look_; }
  bool has_ring() const { return ring_ != nullptr; }
  bool is_starting() const { return coming_.valid(); }
  std::uint64_t ring_drops() const { return ring_drops_; }

  // Until when a close look was being set up, or this process was busy.
  std::int64_t disturbed_until();
  void look_closely(const Vm& vm, bool asks_agent, const std::string& folder);
  void end_close_look();
  // Its jobs run in order, and may use the ring.
  Workers& worker() { return worker_; }

 private:
  void start_ring();
  void end_ring();

  Kernel& kernel_;
  const WatchSettings& settings_;
  Budget budget_;
  std::int64_t cpu_time_;
  std::shared_ptr<Ring> ring_;
  std::future<std::shared_ptr<Ring>> coming_;
  std::int64_t retry_at_ = 0;
  std::optional<std::uint64_t> events_written_;
  std::int64_t event_cost_ = 0;
  double events_per_switch_ = 2;
  std::uint64_t ring_drops_ = 0;
  std::int64_t disturbed_until_ = 0;
  std::shared_ptr<CloseLook> close_look_;
  Workers worker_{1};
  Workers remover_{1};
};

}  // namespace tsync
