#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "common/base/file.h"
#include "common/clock/wall_clock.h"
#include "common/ftrace/trace_clock.h"

namespace tsync {

// The guest's window on the host's wall clock. Each reading is a hypercall. Safe from any thread.
class PtpKvm {
 public:
  // None unless the module ptp_kvm is loaded and its device answers.
  static std::optional<PtpKvm> find();

  // Fewer than `count` if the device fails.
  std::vector<WallReading> read_around(const TraceClock& clock, std::uint32_t count) const;

 private:
  struct Crossing {
    std::int64_t wall_ns;
    std::optional<std::int64_t> mono_raw_ns;  // of the same instant
  };

  explicit PtpKvm(File device) : device_(std::move(device)) {}
  std::optional<Crossing> cross() const;

  File device_;
};

}  // namespace tsync
