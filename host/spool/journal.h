#pragma once

#include <atomic>
#include <mutex>
#include <string>
#include <vector>

#include "common/base/folder.h"
#include "common/base/framing.h"
#include "common/clock/evidence.h"
#include "common/tracedat/header.h"

// While recording, all that a machine yields is appended to a journal as it comes. The .dat files
// are made from the journals afterwards, so a recorder that dies leaves enough to make them.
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

using JournalEntry = std::variant<MachineRecord, VcpuEvidence, Metadata, Pages>;

// Number 0 is the host's.
std::string journal_name(std::size_t machine);

// Safe from any thread. A write that fails is remembered, not thrown, and ends the journal.
class JournalWriter {
 public:
  JournalWriter(const Folder& folder, std::size_t machine) : file_(folder.create_file(journal_name(machine))) {}

  template <class Entry>
  void append(const Entry& entry) {
    write(framing::frame(entry));
  }
  void append(const Pages& pages, const PageLayout& layout);

  std::uint64_t bytes() const { return bytes_; }
  PageTally tally() const;
  std::string failure() const;

 private:
  void write(std::string_view frame);

  File file_;
  mutable std::mutex mutex_;
  std::atomic<std::uint64_t> bytes_ = 0;
  PageTally tally_;
  std::string failure_;
};

}  // namespace tsync
