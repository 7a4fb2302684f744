#pragma once

#include <functional>
#include <map>
#include <set>

#include "common/clock/estimator.h"
#include "common/clock/evidence_log.h"
#include "host/spool/journal.h"

namespace tsync {

// A journal, read back. A guest's formats pass through as opaque text: nothing here parses them.
class SpooledMachine {
 public:
  // Reads up to the first entry that is not whole.
  explicit SpooledMachine(File journal);

  MachineRecord record;
  TraceHeader header;  // as far as the journal alone tells
  ClockModel model;
  std::vector<EvidenceLog> evidence;  // all these by CPU
  std::vector<std::vector<Bracket>> held_out;
  std::vector<GuestRange> ranges;
  std::vector<bool> starts_lost;
  PageTally tally;

  bool has_pages(std::uint32_t cpu) const { return !pages_[cpu].empty(); }
  // Each call of the result gives more of the CPU's pages, until it gives none.
  std::function<std::string()> pages(std::uint32_t cpu) const;

 private:
  std::optional<JournalEntry> read_entry(std::uint64_t& offset) const;
  void take(MachineRecord next);
  void take(const VcpuEvidence& more);
  void take(Metadata piece);
  void take(const HostFacts& more);
  void index(const Pages& more, std::uint64_t offset);

  File journal_;
  std::vector<std::vector<std::uint64_t>> pages_;  // offsets of entries
  TaskNameTable task_names_;
  HostFacts facts_;
  std::set<std::uint32_t> offline_cpus_;
  std::set<std::string> notes_;
  std::map<std::string, std::string> process_maps_;
};

}  // namespace tsync
