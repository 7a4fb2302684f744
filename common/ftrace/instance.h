#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/base/file.h"
#include "common/tracedat/page.h"

struct tracefs_instance;

namespace tsync {

// Where tracefs is mounted. Throws, with the fix, if it is not or this user may not trace. Never mounts.
std::string require_tracefs();

std::vector<std::string> available_clocks();

// Removes the instances of tsync processes that no longer exist, and returns how many.
int remove_stale_instances();

// A tracing instance of our own, created with tracing off and removed on destruction.
// Whatever holds one of its files open must be destroyed first.
class Instance {
 public:
  explicit Instance(const std::string& clock);

  bool has(const std::string& file) const;
  std::string read(const std::string& file) const;
  bool try_write(const std::string& file, const std::string& text) const;
  void write(const std::string& file, const std::string& text) const;
  File open(const std::string& file, int flags) const;
  void set_tracing(bool on) const;
  const PageLayout& layout() const { return layout_; }

 private:
  struct Remove {
    void operator()(tracefs_instance* instance) const noexcept;
  };

  std::unique_ptr<tracefs_instance, Remove> handle_;
  File switch_;  // while it is open, the kernel refuses to remove the instance
  PageLayout layout_;
};

}  // namespace tsync
