#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/base/file.h"
#include "common/ftrace/top_buffer.h"
#include "common/tracedat/page.h"

struct tracefs_instance;

namespace tsync {

// Where tracefs is mounted. Throws, with the fix, if it is not or this user may not trace. Never mounts.
std::string require_tracefs();

std::vector<std::string> available_clocks();

// Removes the instances and probes of tsync processes that no longer exist, and returns how many instances.
int remove_stale_instances();

// A tracing instance of our own, created with tracing off and removed on destruction.
// Whatever holds one of its files open must be destroyed first.
class Instance {
 public:
  // Whether it hears the top trace_marker. Where the kernel cannot copy markers to an instance,
  // kEvenFromTop makes this stand for the top buffer, where what we change is undone on destruction.
  enum class Markers { kNone, kIfCopied, kEvenFromTop };

  explicit Instance(const std::string& clock, Markers markers = Markers::kNone);
  std::string read(const std::string& file) const;
  bool try_write(const std::string& file, const std::string& text) const;
  void write(const std::string& file, const std::string& text) const;
  void append(const std::string& file, const std::string& text) const;
  File open(const std::string& file, int flags) const;
  void set_tracing(bool on) const;
  bool is_top() const { return receipt_.has_value(); }
  const PageLayout& layout() const { return layout_; }

  // Of an event given as "system/name". An offset is 0 if there is no such field.
  std::optional<std::uint16_t> id_of(const std::string& event) const;
  std::uint32_t offset_of(const std::string& event, const std::string& field) const;

 private:
  struct Remove {
    void operator()(tracefs_instance* instance) const noexcept;
  };

  bool create(std::string_view suffix);
  void borrow_top();

  std::unique_ptr<tracefs_instance, Remove> handle_;
  tracefs_instance* target_ = nullptr;          // null is the top buffer
  File keeper_;                                 // while it is open, the kernel refuses to remove the instance
  std::optional<top_buffer::Receipt> receipt_;  // if this stands for the top buffer
  File switch_;
  PageLayout layout_;
};

}  // namespace tsync
