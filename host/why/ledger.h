#pragma once

#include <map>
#include <set>

#include "host/why/detector.h"

namespace tsync::why {

// Joins losses into episodes, and the episodes that matter into findings, in bounded space.
class Ledger {
 public:
  struct Episode {
    TimeSpan time;
    HostDuration lost;
    double peak_share = 0;
    TimeSpan surge;  // from where the share last doubled, to the end of its peak
  };
  struct Sums {
    // Losses with one culprit, kind and place, and the worst of them.
    struct Variant {
      HostDuration lost;
      Loss worst;
    };

    HostDuration lost;  // time that overlaps, as on several vCPUs at once, counts once
    std::uint64_t count = 0;
    Loss worst;
    std::set<VcpuId> vcpus;
    std::vector<Variant> variants;
    std::vector<std::pair<TaskId, HostDuration>> victims;
    std::vector<Episode> episodes;  // the costliest
    std::uint64_t episode_count = 0;
    HostDuration in_episodes;  // the length of them all
  };

  explicit Ledger(const Desk& desk) : desk_(desk) {}

  void add(const Loss& loss);
  void finish();
  // The costliest first.
  std::vector<const Sums*> findings() const;
  // The least that makes a finding by itself.
  HostDuration threshold(Cause cause) const;
  HostDuration unexplained() const { return unexplained_; }

 private:
  struct Counted {
    TimeSpan time;
    HostDuration lost;
    bool is_solid = false;  // so that no other loss can add to that time
    HostTime latest_end;    // of it and all before it
  };
  struct Account {
    Sums kept;
    Sums open;  // the episode under way
    Episode episode;
    Sums open_long;   // of it, the losses that would make a finding each
    Counted stretch;  // since the share was last taken
    std::deque<std::pair<VcpuId, Counted>> recent;
  };

  HostDuration uncounted(Account& account, const Loss& loss);
  void close(Account& account, Cause cause);
  void keep(Account& account, const Sums& sums, const Episode& episode) const;

  const Desk& desk_;
  std::map<std::tuple<const HostedVm*, Cause, std::uint64_t>, Account> accounts_;
  HostDuration unexplained_;
  std::vector<TimeSpan> pieces_;  // room for uncounted()
};

}  // namespace tsync::why
