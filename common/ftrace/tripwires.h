#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/ftrace/setup.h"

namespace tsync {

// A spec's triggers, as the kernel's own one-shot event triggers: it does the filtering, and the
// buffers need not be read to know that one has fired.
class Tripwires {
 public:
  // The events must be enabled in the instance. Throws if the kernel refuses a filter.
  Tripwires(const TraceSpec& spec, const EnabledEvents& events, const Instance& instance);

  bool empty() const { return wires_.empty(); }
  // What has fired since the last rearm(), if anything has.
  std::optional<std::string> fired() const;
  void rearm() const;

 private:
  struct Wire {
    std::string file;
    std::string filter;
    std::string description;
  };

  bool has_fired(const Wire& wire) const;
  void arm(const Wire& wire) const;

  const Instance& instance_;
  std::vector<Wire> wires_;
};

}  // namespace tsync
