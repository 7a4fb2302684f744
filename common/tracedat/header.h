#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/clock/tick_scale.h"
#include "common/clock/time_shift.h"
#include "common/tracedat/capture_data.h"
#include "common/tracedat/page.h"

namespace tsync {

// Of the annex and of tsync.json. Raised only by a change that an older reader would misread.
inline constexpr std::uint32_t kRecordingVersion = 1;

struct VmThreads {
  std::string name;
  std::int32_t pid = 0;
  std::vector<std::int32_t> vcpus;    // by guest CPU; 0 where unknown
  std::vector<std::int32_t> helpers;  // its other threads, and its vhost workers
  std::string no_agent;               // why it was recorded from the host's side alone; empty if it was not

  static void fields(auto& self, auto&& field) {
    field(1, self.name);
    field(2, self.pid);
    field(3, self.vcpus);
    field(4, self.helpers);
    field(5, self.no_agent);
  }
};

// The host's threads that shared a process and a cgroup when the recording began.
struct ProcessInfo {
  std::int32_t pid = 0;
  std::string cgroup;
  std::vector<std::int32_t> threads;

  static void fields(auto& self, auto&& field) {
    field(1, self.pid);
    field(2, self.cgroup);
    field(3, self.threads);
  }
};

// A cgroup that holds a recorded VM's vCPUs, and may limit their CPU time.
struct CpuQuota {
  std::uint64_t id = 0;  // the kernel's
  std::string cgroup;
  std::int64_t quota_us = 0;  // 0 if it was not seen to have one
  std::int64_t period_us = 0;
  std::vector<std::int32_t> threads;
  std::uint64_t throttles = 0;  // by its own counter: in a file, those while it was watched

  bool operator==(const CpuQuota&) const = default;

  static void fields(auto& self, auto&& field) {
    field(1, self.id);
    field(2, self.cgroup);
    field(3, self.quota_us);
    field(4, self.period_us);
    field(5, self.threads);
    field(6, self.throttles);
  }
};

// What /proc said of a vCPU's thread at one instant.
struct ThreadSample {
  std::int64_t stamp = 0;  // raw
  std::int32_t thread = 0;
  std::int64_t run_ns = 0;   // since it was born
  std::int64_t wait_ns = 0;  // runnable, likewise; a wait counts once it is over
  char state = 0;            // 'R', 'S', 'D', 'T'
  std::uint32_t cpu = 0;
  std::string stack;  // the kernel's functions, innermost first, with spaces between; only if it sleeps
  std::int32_t futex_operation = -1;  // if it sleeps in one
  std::string allowed_cpus;           // as in "0-3,8"

  static void fields(auto& self, auto&& field) {
    field(1, self.stamp);
    field(2, self.thread);
    field(3, self.run_ns);
    field(4, self.wait_ns);
    field(5, self.state);
    field(6, self.cpu);
    field(7, self.stack);
    field(8, self.futex_operation);
    field(9, self.allowed_cpus);
  }
};

// What trace.dat has no place for. Kept in a private option, which other readers skip.
struct Annex {
  std::uint32_t version = kRecordingVersion;
  bool is_guest = false;
  std::string name;
  TraceSpec spec;  // tells what the trace cannot show
  std::vector<Anchor> anchors;
  std::vector<VmThreads> vms;  // on the host: every VM that ran there, recorded or not
  std::string sync_method;
  bool fitted = false;  // the map was fitted to these same events
  std::vector<std::string> notes;
  std::string incomplete;           // why the trace ends early, if it does
  std::string trigger;              // on the host: what made a flight recorder save this
  std::vector<std::string> damage;  // of the file that this one was copied from
  std::int64_t reach_ns = 0;        // of a save: from where no CPU's events are overwritten, to its trigger
  bool slow_disk = false;           // the recorder's output held this machine's pages up

  std::vector<ProcessInfo> processes;
  std::vector<ThreadSample> samples;  // in order of time
  std::vector<CpuQuota> quotas;

  static void fields(auto& self, auto&& field) {
    field(1, self.version);
    field(2, self.is_guest);
    field(3, self.name);
    field(4, self.spec);
    field(5, self.anchors);
    field(6, self.vms);
    field(7, self.sync_method);
    field(8, self.fitted);
    field(9, self.notes);
    field(10, self.incomplete);
    field(11, self.trigger);
    field(12, self.damage);
    field(13, self.slow_disk);
    field(14, self.reach_ns);
    field(15, self.processes);
    field(16, self.samples);
    field(17, self.quotas);
  }
};

struct EventFormatText {
  std::string system;
  std::string text;
};

// The host file's GUEST option.
struct GuestEntry {
  std::string name;
  std::uint64_t trace_id = 0;
  std::vector<std::int32_t> threads;  // by guest CPU; 0 where unknown
};

// Everything in a trace.dat file but its pages.
struct TraceHeader {
  PageLayout layout;  // of the top buffer
  std::string header_page;
  std::string header_event;
  std::vector<EventFormatText> formats;
  std::string symbols;         // large, so TraceFile leaves it to read_symbols()
  std::string packed_symbols;  // for a writer, in their place: the section's body, as one sound zstd frame
  std::string printk;
  std::string task_names;

  std::uint32_t cpu_count = 0;
  std::string clock;
  std::string uname;
  std::string writer;
  std::uint64_t trace_id = 0;
  TickScale scale;
  std::int64_t offset_ns = 0;           // OFFSET, added to every time
  std::optional<std::int64_t> date_us;  // DATE, added as well
  std::vector<std::string> cpu_stats;
  std::vector<std::string> process_maps;
  std::vector<GuestEntry> guests;
  std::uint64_t host_trace_id = 0;
  TimeShift time_shift;
  std::optional<Annex> annex;
};

}  // namespace tsync
