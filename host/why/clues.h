#pragma once

#include <array>
#include <unordered_map>

#include "host/model/model.h"
#include "host/why/loss.h"

namespace tsync::why {

// What the events showed of one vCPU's thread in some time.
struct Seen {
  Place place;
  Role memory = Role::kNone;  // the one that tells the most
  bool faulted = false;       // on memory, not on a device
  bool wrote_protected_page = false;
  bool split_lock = false;
  bool signalled = false;  // out of KVM_RUN
  bool awaited_condition = false;
  bool stopped = false;  // by a signal or a debugger
};

// Remembers the latest events that may explain a stall, since the model tells of one only after it is over.
class Clues {
 public:
  explicit Clues(const Model& model) : model_(model) {}

  void take_host(const Event& event, const Meaning& meaning);
  void take_guest(const Event& event, const Meaning& meaning);

  Seen of(const Vcpu& vcpu, TimeSpan during) const;
  // The kind of host_memory, for a vCPU that was seen to fault.
  std::string_view memory_kind(const Vcpu& vcpu, const Seen& seen, TimeSpan during) const;
  // What any thread, or else any kernel worker, last did about memory, if that was since then.
  std::string_view memory_work(TaskId task, HostTime since, HostTime until = HostTime::max()) const;
  std::string_view workers_memory_work(HostTime since) const;
  bool frozen_since(const Vcpu& vcpu, HostTime since) const;
  // While a guest's timer runs: when it was due.
  std::optional<HostTime> timer_due(const Vcpu& vcpu) const {
    return raw(vcpu.id) < vcpus_.size() ? vcpus_[raw(vcpu.id)].timer_due : std::nullopt;
  }

 private:
  enum class Kind : std::uint8_t { kPlace, kMemory, kFault, kSplitLock, kSignal, kCondition, kStop };
  struct Clue {
    TimeSpan time = {HostTime::min(), HostTime::min()};  // of a row of like ones
    Kind kind = Kind::kPlace;
    Place::Kind place = Place::Kind::kNone;
    std::uint64_t number = 0;
  };
  struct OfVcpu {
    std::array<Clue, 64> ring;
    std::size_t latest = 0;
    std::optional<HostTime> timer_due;
  };
  struct Work {
    HostTime time = HostTime::min();
    Role role = Role::kNone;
  };
  struct Timer {
    HostTime started;
    std::int64_t expires;
  };

  void add(const Event& event, Kind kind, std::uint64_t number = 0, Place::Kind place = Place::Kind::kNone);
  void take_exit(const Event& event, const Meaning& meaning);
  void take_memory_work(const Event& event, Role role);
  std::string_view kind_of(Role work) const;

  const Model& model_;
  std::vector<OfVcpu> vcpus_;

  std::vector<Work> tasks_;
  Work workers_;
  std::unordered_map<const HostedVm*, HostTime> dirty_logs_;
  std::vector<std::pair<std::string, HostTime>> frozen_;         // cgroups
  std::vector<std::unordered_map<std::int64_t, Timer>> timers_;  // by file
};

}  // namespace tsync::why
