#include "common/base/workers.h"

#include <sched.h>

#include <algorithm>
#include <system_error>

#include "common/base/error.h"
#include "common/base/limits.h"

namespace tsync {

Workers::Workers(unsigned count) {
  try {
    for (unsigned i = 0; i < count; ++i) threads_.emplace_back([this] { serve(); });
  } catch (const std::system_error& error) {
    close();
    fail("cannot start a thread: {}{}", error.what(), ulimit_advice());
  }
}

Workers::~Workers() { close(); }

void Workers::close() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  for (auto& thread : threads_) thread.join();
}

unsigned Workers::useful_count() {
  constexpr int kMost = 6;
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return kMost;  // more CPUs than the set holds
  return static_cast<unsigned>(std::min(CPU_COUNT(&allowed), kMost));
}

void Workers::enqueue(std::function<void()> job) {
  {
    const std::lock_guard lock(mutex_);
    jobs_.push_back(std::move(job));
  }
  changed_.notify_one();
}

void Workers::serve() {
  for (;;) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return closing_ || !jobs_.empty(); });
    if (jobs_.empty()) return;
    const auto job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
  }
}

}  // namespace tsync
