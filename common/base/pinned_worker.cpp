#include "common/base/pinned_worker.h"

#include <sched.h>
#include <unistd.h>

#include <chrono>
#include <deque>
#include <vector>

namespace tsync {

PinnedWorker::PinnedWorker(std::uint32_t cpu) : cpu_(cpu), thread_(worker_.run(gettid).get()) {}

PinnedWorker::~PinnedWorker() {
  leaving_ = true;
  const std::future<void> idle = worker_.run([] {});
  do {  // again, since it may have been about to pin itself
    share_affinity_with(thread_);
  } while (idle.wait_for(std::chrono::milliseconds(10)) != std::future_status::ready);
}

std::future<void> PinnedWorker::run(std::function<void(bool)> job) {
  return worker_.run([this, job = std::move(job)] {
    // A CPU that went offline has unpinned us.
    if (!pinned_ || sched_getcpu() != static_cast<int>(cpu_)) pinned_ = !leaving_ && run_on({cpu_});
    job(pinned_ && !leaving_);
  });
}

CpuList starved_cpus() {
  // A little over the period in which real-time throttling, where it is on, lets others run.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(1100);
  const CpuList online = online_cpus();
  std::deque<PinnedWorker> visitors;
  std::vector<std::future<void>> visits;
  for (const auto cpu : online) visits.push_back(visitors.emplace_back(cpu).run([](bool) {}));
  CpuList starved;
  for (std::size_t i = 0; i < online.size(); ++i) {
    if (visits[i].wait_until(deadline) != std::future_status::ready) starved.push_back(online[i]);
  }
  return starved;
}

}  // namespace tsync
