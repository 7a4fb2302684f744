#pragma once

#include <deque>
#include <functional>
#include <map>

#include "host/spool/journal_entries.h"

namespace tsync {

// What a flight recorder must remember of one machine between saves, in bounded space: the
// metadata, and each vCPU's latest evidence.
class Backlog {
 public:
  void add(const Metadata& piece);
  void add(const VcpuEvidence& more);
  void add(const MachineRecord& record) { record_ = record; }

  // The frames that a new journal starts with.
  void replay(const std::function<void(const std::string&)>& write) const;

 private:
  struct Vcpu {
    std::deque<VcpuEvidence> recent;
    std::int64_t forgotten_until = 0;  // host time
  };

  MachineRecord record_;
  std::vector<Metadata> fixed_;
  TaskNameTable task_names_;
  std::map<std::uint32_t, Vcpu> vcpus_;
};

}  // namespace tsync
