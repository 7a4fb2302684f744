#pragma once

#include <vector>

#include "common/base/ids.h"
#include "common/clock/time.h"

namespace tsync {

// When one machine's buffers last lost events, on each CPU and on any.
class Gaps {
 public:
  explicit Gaps(std::size_t cpus) : cpus_(cpus) {}

  void begin(CpuId cpu) {
    ++cpus_[raw(cpu)].open;
    ++any_.open;
  }
  void end(CpuId cpu, HostTime time) {
    for (History* history : {&cpus_[raw(cpu)], &any_}) *history = {std::max(history->open - 1, 0), time};
  }

  bool open_on(CpuId cpu) const { return cpus_[raw(cpu)].open > 0; }
  bool on_cpu_since(CpuId cpu, HostTime time) const { return cpus_[raw(cpu)].since(time); }
  bool anywhere_since(HostTime time) const { return any_.since(time); }

 private:
  struct History {
    int open = 0;
    HostTime last_end = HostTime::min();

    bool since(HostTime time) const { return open > 0 || last_end > time; }
  };

  std::vector<History> cpus_;
  History any_;
};

}  // namespace tsync
