#pragma once

#include <poll.h>

#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

#include "common/ftrace/description.h"
#include "common/ftrace/kprobes.h"
#include "common/ftrace/ring_reader.h"
#include "common/ftrace/tripwires.h"
#include "common/tracedat/sieve.h"

namespace tsync {

// Called from whichever thread is at work, never from two at once. While `pages` blocks, the
// kernel's buffers fill, and what they drop is marked in later pages.
struct CaptureSink {
  MetadataSink metadata;
  std::function<void(std::uint32_t cpu, std::string_view pages)> pages;
  std::function<void(std::string cause)> triggered;        // at most ten times a second
  std::function<void(const std::string& problem)> failed;  // no more pages will flow
};

// One machine's trace, in an instance of its own. Pages flow as they fill or, if the spec says
// `hold`, only between release() and hold(). Tracing is on from start() to stop().
class Capture {
 public:
  // Sets everything up and sends the metadata, so that start() only flips a switch.
  Capture(TraceSpec spec, const std::string& clock, CaptureSink sink, const std::vector<Kprobe>& probes = {});
  ~Capture();

  const PageLayout& layout() const { return instance_.layout(); }

  // For those of the named events that are unfiltered defaults. The first has the kernel skip what the
  // filter rejects, and is slow. The second lets only these threads' records out, whatever the kernel wrote.
  void filter_defaults(const std::vector<std::string>& names, const std::string& filter) const;
  void sieve_defaults(const std::vector<std::string>& names, std::vector<std::int32_t> threads);

  void start();
  void release();
  // Sends all up to now, and any trigger that has fired, before it returns.
  void hold();
  // Sends all that is left, unless it is held. Throws what the sink threw meanwhile.
  void stop();

 private:
  void work();
  void wait_for_pages(std::vector<pollfd>& waits, bool any_behind) const;
  void do_chores();
  void look_for_triggers();
  void rearm();
  std::vector<std::string> defaults_among(const std::vector<std::string>& names) const;
  bool forward(std::uint32_t cpu, bool stop_when_caught_up);
  void forward_all();
  void describe_ending();
  bool switched_off_by_another() const;
  void join();

  TraceSpec spec_;
  CaptureSink sink_;
  Kprobes probes_;
  Instance instance_;
  EnabledEvents events_;
  Tripwires tripwires_;
  RingReader ring_;
  std::vector<char> message_;
  TaskNameTracker task_names_;
  OfflineCpus offline_;
  std::vector<bool> gap_before_;  // by CPU: its next page follows a time with tracing off
  std::atomic<bool> tracing_ = false;
  std::atomic<bool> flowing_;
  std::atomic<bool> ending_ = false;
  std::mutex reading_;  // guards the buffers, the sink and the tripwires
  std::int64_t chores_due_ = 0;
  bool triggered_ = false;
  std::map<std::string, std::uint16_t> ids_;
  std::mutex sieving_;
  std::shared_ptr<const Sieve> sieve_;
  std::deque<bool> dropped_last_;  // by CPU
  File news_;
  std::exception_ptr failure_;
  std::thread thread_;
};

}  // namespace tsync
