#pragma once

#include <deque>
#include <functional>
#include <map>
#include <set>

#include "host/spool/journal_entries.h"

namespace tsync {

// What must be remembered of one machine while it has no journal, as between a flight recorder's saves, in
// bounded space: the metadata, each vCPU's latest evidence, and pages that came too late for their save.
class Backlog {
 public:
  void add(const Metadata& piece);
  void add(const VcpuEvidence& more);
  void add(const HostFacts&) {}  // each save gathers its own
  void add(const MachineRecord& record) { record_ = record; }

  void add_pages(std::uint32_t cpu, std::string_view pages, const PageLayout& layout);

  // The frames that a new journal starts with. Pages are given only once.
  void replay(const std::function<void(const std::string&)>& write);

 private:
  struct Vcpu {
    std::deque<VcpuEvidence> recent;
    HostStamp forgotten_until;
  };

  MachineRecord record_;
  std::vector<Metadata> fixed_;
  TaskNameTable task_names_;
  std::deque<Pages> late_pages_;
  std::size_t late_bytes_ = 0;
  std::set<std::uint32_t> overwritten_;  // CPUs whose oldest late pages are gone
  PageLayout layout_;
  std::map<std::uint32_t, Vcpu> vcpus_;
};

}  // namespace tsync
