#pragma once

#include <cstddef>

#include "common/clock/evidence.h"

namespace tsync {

// One vCPU's evidence, in bounded space. When full it keeps the tightest brackets of each period:
// dropping a fact can widen a bound, but never makes it wrong.
class EvidenceLog {
 public:
  static constexpr std::size_t kDefaultCapacity = 16384;

  explicit EvidenceLog(const ClockModel& model, std::size_t capacity = kDefaultCapacity)
      : model_(model), capacity_(capacity) {}

  void add(const Bracket& bracket);
  void add(const StepWindow& step);
  void add(const Evidence& more);
  const Evidence& evidence() const { return evidence_; }

 private:
  void thin();

  ClockModel model_;
  std::size_t capacity_;
  Evidence evidence_;
};

}  // namespace tsync
