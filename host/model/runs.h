#pragma once

#include <functional>
#include <optional>

#include "host/model/gaps.h"
#include "host/model/meanings.h"
#include "host/timeline/event.h"

namespace tsync {

// One instant of the host's, on the timeline and raw.
struct HostInstant {
  HostTime time;
  HostStamp stamp;
};

// Host time in which a vCPU thread may have run guest code. Between two runs it certainly did not.
struct Run {
  HostInstant from;
  HostInstant to;
  bool seen = true;  // from kvm_entry to kvm_exit; otherwise the trace just cannot rule it out

  bool is_last() const { return to.time.count == kMaxStamp; }
};

// Whether one thread is in its guest, by its entries and exits.
class Presence {
 public:
  explicit Presence(FastPath fast_path = FastPath::kLogged) : fast_path_(fast_path) {}

  // Each gives the run that has just ended, if the thread may have had one since its previous edge.
  // `hidden`: it may have run on a CPU that is not traced.
  std::optional<Run> enter(const Event& event, const Gaps& gaps, bool hidden);
  Run leave(const Event& event, const Gaps& gaps);
  Run finish() const { return {since_, {{kMaxStamp}, {kMaxStamp}}, false}; }

  HostTime since() const { return since_.time; }

 private:
  enum class Place : std::uint8_t { kUnknown, kInGuest, kOutside };

  Run pass(const Event& event, Place next, bool seen);

  bool unbroken(const Event& event, const Gaps& gaps) const {
    return cpu_ == event.cpu() && !gaps.on_cpu_since(cpu_, since_.time);
  }

  FastPath fast_path_;
  Place place_ = Place::kUnknown;
  HostInstant since_{{-kMaxStamp}, {-kMaxStamp}};
  CpuId cpu_{};
};

// Reads that range of the host's file and gives each thread's runs in order. They start at -kMaxStamp and end
// at kMaxStamp, with runs that are not `seen`. A thread may be listed more than once.
void find_runs(const MachineFile& host, const ThreadSet& threads,
               const std::function<void(std::size_t thread_index, const Run&)>& visit,
               TimeSpan range = TimeSpan::all());

}  // namespace tsync
