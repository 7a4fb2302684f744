#pragma once

#include <map>
#include <variant>

#include "common/clock/evidence.h"
#include "common/tracedat/chunk.h"
#include "common/tracedat/header.h"

// What a journal holds.
namespace tsync {

// Written whenever one of its facts changes; the last one stands.
struct MachineRecord {
  static constexpr std::uint16_t kKind = 100;
  Annex annex;
  std::string clock;
  std::string uname;
  std::string release;
  TickScale scale;
  PageLayout layout;
  std::uint32_t cpu_count = 0;
  std::vector<std::int32_t> vcpu_threads;
  bool tighten = false;
  bool cpus_agree = false;
  bool closed = false;  // nothing follows
  // Of a flight recorder's host: its trace clock at the trigger and, if that was a stall, how long before
  // then the stall began, and on which CPU.
  std::int64_t trigger_stamp = 0;
  std::int64_t stall_age_ns = 0;
  std::uint32_t stall_cpu = 0;

  static void fields(auto& self, auto&& field) {
    field(1, self.annex);
    field(2, self.clock);
    field(3, self.uname);
    field(4, self.release);
    field(5, self.scale);
    field(6, self.layout);
    field(7, self.cpu_count);
    field(8, self.vcpu_threads);
    field(9, self.tighten);
    field(10, self.cpus_agree);
    field(11, self.closed);
    field(12, self.trigger_stamp);
    field(13, self.stall_age_ns);
    field(14, self.stall_cpu);
  }
};

struct VcpuEvidence {
  static constexpr std::uint16_t kKind = 101;
  std::uint32_t cpu = 0;
  Evidence evidence;
  std::vector<Bracket> held_out;  // kept out of the fit, so that they can judge it

  static void fields(auto& self, auto&& field) {
    field(1, self.cpu);
    field(2, self.evidence);
    field(3, self.held_out);
  }
};

// What /proc said. Each adds to the host's annex.
struct HostFacts {
  static constexpr std::uint16_t kKind = 102;
  std::vector<ProcessInfo> processes;
  std::vector<ThreadSample> samples;
  static void fields(auto& self, auto&& field) {
    field(1, self.processes);
    field(2, self.samples);
  }
};

// The bytes of a chunk follow it in a frame of their own, so that making the files only copies them.
struct ChunkHead {
  static constexpr std::uint16_t kKind = 103;
  static constexpr std::uint16_t kKindOfBytes = 104;
  std::uint32_t cpu = 0;
  std::uint32_t plain_size = 0;
  ChunkSummary summary;

  static void fields(auto& self, auto&& field) {
    field(1, self.cpu);
    field(2, self.plain_size);
    field(3, self.summary.tally.events);
    field(4, self.summary.tally.lost);
    field(5, self.summary.tally.gaps);
    field(6, self.summary.tally.uncounted_gaps);
    field(7, self.summary.starts_lost);
    field(8, self.summary.least_stamp);
    field(9, self.summary.greatest_stamp);
  }
};

using JournalEntry = std::variant<MachineRecord, VcpuEvidence, HostFacts, Metadata, Pages, ChunkHead>;

using TaskNameTable = std::map<std::int32_t, std::string>;

inline constexpr std::size_t kMostTaskNames = 1 << 18;

// Takes the sound lines of a kTaskNames piece. Past the limit the lowest pids stay, as the longest lived.
void read_task_names(std::string_view lines, TaskNameTable& table);

}  // namespace tsync
