#pragma once

#include <map>

#include "common/base/histogram.h"
#include "host/why/result.h"

namespace tsync {

// One recording, as far as it can be set beside another.
struct Profile {
  struct OfVm {
    std::size_t vcpus = 0;
    StateTimes states{};
    std::map<std::string, std::uint64_t> exits;
    Histogram stalls;                              // of a millisecond or more
    std::map<std::uint32_t, std::string> pinning;  // by vCPU, where it is known
    std::vector<why::Finding> findings;            // with their words
  };

  struct Load {
    std::string machine;
    std::string comm;
    std::string vm;
    std::string unit;
    HostDuration ran;
  };

  HostDuration span;
  bool has_exits = false;
  std::map<std::string, OfVm> vms;
  std::vector<Load> loads;
  std::vector<why::BlindSpot> blind_spots;
  std::vector<std::string> traced;  // the machines whose tasks can be seen
  HostDuration worst;

  // The time that it, or the VM or service that it belongs to, ran. None if that machine was not traced.
  std::optional<HostDuration> load_of(const why::Party& party) const;
};

// Of that VM alone, if one is named.
Profile profile_of(const Recording& recording, const std::string& guest);

}  // namespace tsync
