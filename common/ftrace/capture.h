#pragma once

#include <exception>
#include <functional>
#include <thread>

#include "common/ftrace/description.h"
#include "common/ftrace/ring_reader.h"

namespace tsync {

// Called from whichever thread is at work, never from two at once. While `pages` blocks, the
// kernel's buffers fill, and what they drop is marked in later pages.
struct CaptureSink {
  MetadataSink metadata;
  std::function<void(Pages)> pages;
};

// One machine's trace, in an instance of its own.
class Capture {
 public:
  // Sets everything up and sends the metadata, so that start() only flips a switch.
  Capture(TraceSpec spec, const std::string& clock, CaptureSink sink);
  ~Capture();

  const PageLayout& layout() const { return instance_.layout(); }

  // Limits one system's unfiltered default events to these threads.
  void limit_defaults(const std::string& system, const std::string& thread_filter) const;

  void start();
  // Sends all that is left. Throws what the sink threw meanwhile.
  void stop();

 private:
  void pump();
  bool forward(std::uint32_t cpu, bool stop_when_caught_up);
  void join();

  TraceSpec spec_;
  CaptureSink sink_;
  Instance instance_;
  EnabledEvents events_;
  RingReader ring_;
  TaskNameTracker task_names_;
  File stop_signal_;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace tsync
