#pragma once

#include <string>
#include <vector>

namespace tsync {

struct Kprobe {
  std::string event;
  std::vector<std::string> functions;  // as kernels have called it; the first that exists is probed
  std::string arguments;               // in kprobe_events' syntax
};

// Probes are the whole kernel's, not an instance's, so each set has a system of its own, named after its
// process. It must outlive every instance that enables them.
class Kprobes {
 public:
  static constexpr std::string_view kSystem = "tsync";  // in files, and what the kernel's names start with

  // Leaves out those that this kernel lacks or refuses.
  explicit Kprobes(const std::vector<Kprobe>& wanted);
  Kprobes(const Kprobes&) = delete;
  ~Kprobes();

  // "system/name"
  const std::vector<std::string>& events() const { return events_; }

 private:
  std::vector<std::string> events_;
};

// Those of tsync processes that no longer exist.
void remove_stale_kprobes();

}  // namespace tsync
