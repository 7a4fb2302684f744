#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "host/analysis/meanings.h"

namespace tsync {

// Numbers the reasons of kvm_exit as they turn up, and names them as the host's kernel does.
class ExitReasons {
 public:
  static constexpr std::uint32_t kUnknown = 0;
  static constexpr std::uint32_t kProbe = 1;  // an exit that tsync-guest caused

  std::uint32_t of(const Event& exit, const Meaning& meaning);
  const std::string& name(std::uint32_t reason) const { return reasons_[reason].name; }
  bool halts(std::uint32_t reason) const { return reasons_[reason].halts; }

 private:
  struct Reason {
    std::string name;
    bool halts = false;
  };

  std::vector<Reason> reasons_ = {{"unknown"}, {"tsync probe"}};
  std::unordered_map<std::uint64_t, std::uint32_t> numbers_;
};

}  // namespace tsync
