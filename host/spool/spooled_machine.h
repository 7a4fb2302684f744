#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>

#include "common/clock/estimator.h"
#include "common/clock/evidence_log.h"
#include "common/tracedat/writer.h"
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
  PageSource pages(std::uint32_t cpu) const;
  // The same. Those of the journal's chunks that are near that size are not compressed again.
  ChunkSource chunks(std::uint32_t cpu, std::size_t chunk_bytes) const;

 private:
  struct Piece {
    std::uint64_t offset;       // of a chunk's bytes, or of an entry of Pages
    std::uint32_t packed_size;  // 0 for those
    std::uint32_t plain_size;
  };

  Chunk chunk_at(const Piece& piece) const {
    return {journal_.read_at(piece.offset, piece.packed_size), piece.plain_size};
  }
  std::string pages_at(const Piece& piece) const;
  bool index_chunk(const ChunkHead& head, std::uint64_t& offset);
  void check_packed_symbols();
  std::optional<JournalEntry> read_entry(std::uint64_t& offset) const;
  void take(MachineRecord next);
  void take(const VcpuEvidence& more);
  void take(Metadata piece);
  void take(const HostFacts& more);
  void index(std::uint32_t cpu, const ChunkSummary& summary, const Piece& piece);

  File journal_;
  std::uint64_t journal_size_;
  std::vector<std::deque<Piece>> pages_;
  TaskNameTable task_names_;
  HostFacts facts_;
  std::set<std::uint32_t> offline_cpus_;
  std::set<std::string> notes_;
  std::map<std::string, std::string> process_maps_;
};

}  // namespace tsync
