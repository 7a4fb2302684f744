#pragma once

#include <deque>

#include "host/timeline/machine_file.h"

// The machines of a recording. A Recording hands them out as const.
namespace tsync {

struct Guest;
using ThreadSet = std::vector<Pid>;  // the host's thread for each guest CPU; kIdle where it is not known

struct Machine {
  virtual ~Machine() = default;
  virtual const Guest* as_guest() const { return nullptr; }

  std::uint32_t cpu_count() const;

  std::string name;  // printable, and unique in its recording
  std::size_t index = 0;
  std::vector<const MachineFile*> files;  // in order of time
};

// It has one file for each time that its clock stepped back or its connection was made anew.
struct Guest : Machine {
  struct Part {
    const MachineFile* file = nullptr;
    ThreadSet threads;
    std::string mismatch;  // why its times cannot be on this host's clock

    bool knows_threads() const;
  };

  const Guest* as_guest() const override { return this; }
  const Part& part_of(const MachineFile& file) const;

  std::vector<Part> parts;
};

// A VM as the host saw it, whether or not the recording has a trace from inside.
struct HostedVm {
  std::string name;
  Pid process = Pid::kIdle;  // if it is known
  const Guest* guest = nullptr;
  bool recorded = false;  // the host's file names it as a guest, or has its vCPUs' KVM events
  std::vector<std::pair<CpuId, Pid>> vcpus;
  std::string no_agent;  // why it was recorded from the host's side alone, if it was
};

struct ThreadOwner {
  const HostedVm* vm = nullptr;
  std::optional<CpuId> vcpu;  // none for a helper: the main loop, an I/O thread, a vhost worker
};

struct Host : Machine {
  const MachineFile& file() const { return *files.front(); }
  const ThreadOwner* owner_of(Pid thread) const;

  std::deque<HostedVm> vms;
  std::unordered_map<Pid, ThreadOwner> owners;
};

// "vm1" of "vm1+2", as a guest's later files are listed.
std::string_view guest_name_in(std::string_view listed);

}  // namespace tsync
