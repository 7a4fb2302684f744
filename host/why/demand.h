#pragma once

#include <map>

#include "common/base/grow.h"
#include "host/why/detector.h"

namespace tsync::why {

// How much CPU each VM used, to tell which of two that take from each other began it.
class Demand {
 public:
  explicit Demand(const Desk& desk) : desk_(desk) {}

  void on_task(CpuId cpu, HostTime time, TaskId task) {
    Use* next = use_of(task);
    Use* before = std::exchange(grown_to(cpus_, cpu), next);
    if (before == next) return;
    if (before != nullptr) before->change(time, -1);
    if (next != nullptr) next->change(time, 1);
  }

  void finish() {
    for (auto& [vm, use] : uses_) use.change(desk_.model.span().last, 0);
  }

  // Whether the VM of that thread used clearly more in the episode than just before. Under contention both
  // get less than they want, so a use that rose is a demand that rose.
  bool rose(TaskId thread, TimeSpan episode) const {
    const TimeSpan before = TimeSpan{episode.first - desk_.length(2s), episode.first} & desk_.model.span();
    const auto use = uses_.find(desk_.model.tasks()[thread].owner.vm);
    if (use == uses_.end() || before.length() < desk_.length(200ms)) return false;
    const RunningTotal& used = use->second.total;
    return used.within(episode).share_of(episode.length()) >
           used.within(before).share_of(before.length()) + 0.15;
  }

 private:
  struct Use {
    RunningTotal total;
    HostTime since;
    int cpus = 0;

    void change(HostTime time, int by) {
      if (cpus > 0) total.add({since, time}, static_cast<std::uint64_t>(cpus));
      since = time;
      cpus += by;
    }
  };

  // Those that are veiled count as one, which has no VM.
  Use* use_of(TaskId task) {
    const ThreadOwner& owner = desk_.model.tasks()[task].owner;
    if (!owner.vcpu && task != TaskId::kHiddenVm) return nullptr;
    const auto found = uses_.find(owner.vm);
    return &(found != uses_.end() ? found
                                  : uses_.emplace(owner.vm, Use{RunningTotal(desk_.length(50ms))}).first)
                ->second;
  }

  const Desk& desk_;
  std::map<const HostedVm*, Use> uses_;
  std::vector<Use*> cpus_;
};

}  // namespace tsync::why
