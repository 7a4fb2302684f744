#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>

#include "common/ftrace/description.h"
#include "common/ftrace/kernel_symbols.h"
#include "common/ftrace/kprobes.h"
#include "common/ftrace/page_flow.h"
#include "common/ftrace/ring_reader.h"
#include "common/ftrace/task_names.h"
#include "common/ftrace/tripwires.h"
#include "common/tracedat/sieve.h"

namespace tsync {

// Called from several threads at once, but for each CPU in order. While `pages` blocks, the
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
  // It sends the symbols that its own events need, and at least `symbols`.
  Capture(TraceSpec spec, const std::string& clock, CaptureSink sink, SymbolNeed symbols,
          const std::vector<Kprobe>& probes = {});
  ~Capture();

  const PageLayout& layout() const { return instance_.layout(); }
  std::uint64_t events_written() const;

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
  // What only that CPU's reader touches.
  struct CpuState {
    std::atomic<bool> gap_before = false;  // its next page follows a time with tracing off
    bool dropped_last = false;
  };

  void describe(SymbolNeed symbols);
  void start_threads();
  void take(std::uint32_t cpu, std::span<char> pages, TaskNames::Memory& names);
  void note_failure();
  void keep_house();
  void do_chores();
  void look_for_triggers();
  void rearm();
  std::vector<std::string> defaults_among(const std::vector<std::string>& names) const;
  void drain();
  void report_recent_names();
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
  TaskNames task_names_;
  OfflineCpus offline_;
  std::deque<CpuState> cpus_;
  std::atomic<bool> tracing_ = false;
  std::atomic<bool> flowing_;
  std::mutex chores_;  // guards the tripwires and these three
  std::condition_variable ended_;
  bool ending_ = false;
  bool triggered_ = false;
  std::map<std::string, std::uint16_t> ids_;
  std::mutex sharing_;  // guards the next two
  std::shared_ptr<const Sieve> sieve_;
  std::exception_ptr failure_;
  std::deque<PageFlow> flows_;
  std::thread housekeeper_;
};

}  // namespace tsync
