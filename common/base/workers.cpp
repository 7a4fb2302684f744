#include "common/base/workers.h"

#include <sched.h>

#include <algorithm>
#include <system_error>

#include "common/base/error.h"
#include "common/base/limits.h"

namespace tsync {

Workers::Workers(unsigned count) : count_(count) {
  try {
    threads_.emplace_back([this] { serve(); });
  } catch (const std::system_error& error) {
    fail("cannot start a thread: {}{}", error.what(), ulimit_advice());
  }
}

Workers::~Workers() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  changed_.notify_all();
  for (auto& thread : threads_) thread.join();
}

unsigned Workers::useful_count() {
  constexpr int kMost = 32;
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return kMost;  // more CPUs than the set holds
  return static_cast<unsigned>(std::min(CPU_COUNT(&allowed), kMost));
}

void Workers::enqueue(std::function<void()> job) {
  {
    const std::lock_guard lock(mutex_);
    jobs_.push_back(std::move(job));
    try {
      if (jobs_.size() > idle_ && threads_.size() < count_ && !closing_)
        threads_.emplace_back([this] { serve(); });
    } catch (const std::system_error&) {
      // Those that there are will do it.
    }
  }
  changed_.notify_one();
}

void Workers::serve() {
  for (;;) {
    std::unique_lock lock(mutex_);
    ++idle_;
    changed_.wait(lock, [this] { return closing_ || !jobs_.empty(); });
    --idle_;
    if (jobs_.empty()) return;
    const auto job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
  }
}

}  // namespace tsync
