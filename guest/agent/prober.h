#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>

#include "common/base/pinned_worker.h"
#include "common/ftrace/trace_clock.h"
#include "guest/agent/ptp_kvm.h"
#include "proto/wire/messages.h"

namespace tsync {

// Answers probes from a thread pinned to each CPU. A CPU that is never probed gets no thread.
class Prober {
 public:
  // `answer` is called on those threads.
  Prober(const TraceClock& clock, std::function<void(wire::ProbeReply)> answer)
      : clock_(clock), answer_(std::move(answer)) {}

  void begin(const wire::Probe& probe);

 private:
  wire::ProbeReply run(const wire::Probe& probe) const;

  const TraceClock& clock_;
  std::optional<PtpKvm> host_clock_ = PtpKvm::find();
  std::function<void(wire::ProbeReply)> answer_;
  std::map<std::uint32_t, PinnedWorker> threads_;
};

}  // namespace tsync
