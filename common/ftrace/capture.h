#pragma once

#include <exception>
#include <functional>
#include <mutex>
#include <thread>

#include "common/ftrace/description.h"
#include "common/ftrace/ring_reader.h"
#include "common/ftrace/tripwires.h"

namespace tsync {

// Called from whichever thread is at work, never from two at once. While `pages` blocks, the
// kernel's buffers fill, and what they drop is marked in later pages.
struct CaptureSink {
  MetadataSink metadata;
  std::function<void(std::uint32_t cpu, std::string_view pages)> pages;
  std::function<void(std::string cause)> triggered;  // at most once between flushes
};

// One machine's trace, in an instance of its own. Pages flow as they fill or, if the spec says
// `hold`, only on flush().
class Capture {
 public:
  // Sets everything up and sends the metadata, so that start() only flips a switch.
  Capture(TraceSpec spec, const std::string& clock, CaptureSink sink);
  ~Capture();

  const PageLayout& layout() const { return instance_.layout(); }

  // Limits those of the events that are unfiltered defaults to these threads.
  void limit_defaults(const std::vector<std::string>& names, const std::string& thread_filter) const;

  void start();
  // Sends all that the buffers hold, with tracing off meanwhile.
  void flush();
  // Sends all that is left, unless it is held. Throws what the sink threw meanwhile.
  void stop();

 private:
  void stream();
  void watch();
  bool forward(std::uint32_t cpu, bool stop_when_caught_up);
  void forward_all();
  void describe_ending();
  bool switched_off_by_another() const;
  void join();

  TraceSpec spec_;
  CaptureSink sink_;
  Instance instance_;
  EnabledEvents events_;
  Tripwires tripwires_;
  RingReader ring_;
  std::vector<char> message_;
  TaskNameTracker task_names_;
  OfflineCpus offline_;
  std::vector<bool> gap_before_;  // by CPU: its next page follows a time with tracing off
  std::atomic<bool> tracing_ = false;
  std::mutex flushing_;
  bool triggered_ = false;
  File stop_signal_;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace tsync
