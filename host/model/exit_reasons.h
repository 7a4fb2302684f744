#pragma once

#include <unordered_map>

#include "host/model/meanings.h"

namespace tsync {

enum class ExitId : std::uint32_t {
  kUnknown,
  kProbe,  // an exit that tsync-guest caused
  kWfe,    // arm64's spin, which kvm_exit does not tell from its halt
};

// What an exit is for, on any architecture.
enum class ExitKind : std::uint8_t {
  kOther,
  kHalt,
  kInterrupt,
  kPort,
  kDevice,
  kPageFault,
  kMsr,
  kSpin,
  kHypercall,
  kException
};

// Numbers the reasons of kvm_exit as they turn up, and names them as the host's kernel does.
class ExitReasons {
 public:
  ExitId of(const Event& exit, const Meaning& meaning);
  const std::string& name(ExitId reason) const { return reasons_[raw(reason)].name; }
  ExitKind kind(ExitId reason) const { return reasons_[raw(reason)].kind; }

  // What an x86 exit's details say, as each vendor lays them out. A port is known before kvm_pio tells it.
  static std::uint64_t port_of(const Event& exit, const Meaning& meaning) {
    return static_cast<std::uint64_t>(meaning.number(exit, 3)) >> 16 & 0xffff;
  }
  static bool faults_on_device(const Event& exit, const Meaning& meaning);
  static bool writes_protected_page(const Event& exit, const Meaning& meaning);

 private:
  struct Reason {
    std::string name;
    ExitKind kind = ExitKind::kOther;
  };

  std::vector<Reason> reasons_ = {{"unknown"}, {"tsync probe"}, {"WFE", ExitKind::kSpin}};
  std::unordered_map<std::uint64_t, ExitId> ids_;
};

}  // namespace tsync
