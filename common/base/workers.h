#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

namespace tsync {

// Threads that take jobs in the order given. All but the first start when there is work for them. Destruction
// finishes the jobs that are queued.
class Workers {
 public:
  explicit Workers(unsigned count);
  ~Workers();

  // As many as help a reader: past that, the one thread that takes their results is the limit.
  static unsigned useful_count();
  std::size_t count() const { return count_; }

  template <class Job>
  auto run(Job job) -> std::future<decltype(job())> {
    auto task = std::make_shared<std::packaged_task<decltype(job())()>>(std::move(job));
    auto result = task->get_future();
    enqueue([task] { (*task)(); });
    return result;
  }

 private:
  void enqueue(std::function<void()> job);
  void serve();

  std::size_t count_;
  std::size_t idle_ = 0;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> jobs_;
  bool closing_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace tsync
