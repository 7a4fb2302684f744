#pragma once

#include <functional>
#include <map>
#include <memory>

#include "common/base/workers.h"
#include "common/ftrace/trace_clock.h"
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
  std::function<void(wire::ProbeReply)> answer_;
  std::map<std::uint32_t, std::unique_ptr<Workers>> threads_;
};

}  // namespace tsync
