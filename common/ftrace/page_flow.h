#pragma once

#include <poll.h>

#include <atomic>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "common/base/cpus.h"
#include "common/base/file.h"
#include "common/base/units.h"
#include "common/ftrace/ring_reader.h"
#include "common/ftrace/task_names.h"

namespace tsync {

// A thread that keeps the buffers of a few CPUs from filling. It never runs on an isolated CPU, nor has the
// kernel interrupt one to wake it.
class PageFlow {
 public:
  static constexpr std::size_t kCpusEach = 8;
  static constexpr std::int64_t kFlushInterval = 400 * kNsPerMs;  // so that a sudden end loses under a second

  // Called from one thread at a time. It may change the pages.
  using Take = std::function<void(std::uint32_t cpu, std::span<char> pages, TaskNames::Memory& names)>;

  PageFlow(const RingReader& ring, CpuList cpus, bool flowing, Take take, std::function<void()> failed);
  ~PageFlow() { end(); }

  void set_flowing(bool flowing);
  // On the caller's thread: takes all that was written before now, or `most_bytes` of each CPU's.
  void drain(std::size_t most_bytes);
  void drain_to_the_end();  // once tracing is off
  void end();

 private:
  void work();
  void wait(std::vector<pollfd>& waits, std::int64_t until, bool rest) const;
  std::size_t forward(std::uint32_t cpu);

  const RingReader& ring_;
  CpuList cpus_;
  Take take_;
  std::vector<char> room_;
  TaskNames::Memory names_;
  std::atomic<bool> flowing_;
  std::atomic<bool> ending_ = false;
  std::mutex reading_;
  File news_;
  std::thread thread_;
};

}  // namespace tsync
