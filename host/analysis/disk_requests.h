#pragma once

#include <functional>

#include "host/analysis/journeys.h"
#include "host/analysis/raised_irqs.h"

namespace tsync {

enum IoLeg : std::size_t { kToHost, kInVmm, kOnHostDisk, kToGuest, kOverlapped, kUnmatched, kUnfinished };

inline constexpr auto kIoLegs = std::to_array<LegKind>({{"notify", "issued to host notified"},
                                                        {"vmm", "in the VMM's threads"},
                                                        {"host_block", "in the host's block layer"},
                                                        {"complete", "interrupt injected to completed"},
                                                        {"overlapped", "not split: overlaps another"},
                                                        {"unmatched", "not split: host events missing"},
                                                        {"unfinished", "never completed"}});

// Follows the guests' disk requests. The host's events name none of them, so one is split into legs only if it
// was alone in flight.
class DiskRequests {
 public:
  struct Done {
    const Vcpu& issuer;
    const Vcpu& completer;
    TaskId task;
    DiskRequest request;
    Journey journey;
  };

  DiskRequests(const Model& model, std::function<void(Done&)> done)
      : model_(model), done_(std::move(done)), raised_(model) {}

  void take(const Event& event, const Meaning& meaning);
  // Hands over those that are still in flight where their guest's trace ends.
  void finish();

 private:
  using Key = std::pair<std::int64_t, std::int64_t>;  // device, sector
  struct Open {
    const Vcpu* vcpu = nullptr;
    TaskId task = TaskId::kUnknown;
    HostTime issued;
    DiskRequest request;
    bool overlapped = false;
    std::uint64_t host_gaps = 0;  // before it
    std::optional<HostTime> notified;
    std::optional<HostTime> handed_over;  // to the host's block layer, by a thread of its VM
    std::optional<TimeSpan> on_host_disk;
    bool others_at_disk = false;  // a thread of no VM, as of dm-crypt or md, issued a request meanwhile
    std::optional<HostTime> injected;
  };

  static Key key_of(const Event& event, const Meaning& meaning);
  Open* lone_request(const HostedVm* vm);
  void issue(const Event& event, const Meaning& meaning, const Vcpu& vcpu);
  void take_host(const Event& event, const Meaning& meaning);
  Journey split(const Open& open, HostTime completed) const;

  const Model& model_;
  std::function<void(Done&)> done_;
  RaisedIrqs raised_;
  std::map<const HostedVm*, std::map<Key, Open>> guests_;
  std::map<Key, const HostedVm*> host_requests_;  // and whose they are
  std::vector<HostTime> latest_access_;           // to a device, by vCPU
  std::uint64_t host_gaps_ = 0;
};

}  // namespace tsync
