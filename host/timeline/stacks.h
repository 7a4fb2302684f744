#pragma once

#include <string>
#include <unordered_map>
#include <vector>

#include "host/timeline/event.h"

namespace tsync {

inline bool is_stack(const EventFormat& format) {
  return format.kind == EventFormat::Kind::kKernelStack || format.kind == EventFormat::Kind::kUserStack;
}

// The addresses in a kernel_stack or user_stack event, innermost first. Any other event with a
// "caller" field has one. A `long_size` of 0 is the file's.
void stack_addresses(const Event& event, std::vector<std::uint64_t>& addresses, std::uint32_t long_size = 0);

// Names addresses from one file's symbols and its processes' mappings. Safe from any thread.
class FrameNames {
 public:
  explicit FrameNames(const MachineFile& file);

  // A kernel function's name; a file and an offset into its mapping; or else the address.
  void write(const Event& stack, std::uint64_t address, TextBuffer& out) const;

 private:
  struct Mapping {
    std::uint64_t start, end;
    std::uint64_t file_start;  // where the file's first mapping starts
    std::string_view path;
  };

  const MachineFile& file_;
  std::unordered_map<std::int32_t, std::vector<Mapping>> processes_;
};

void write_kernel_function(const MachineFile& file, std::uint64_t address, TextBuffer& out);

}  // namespace tsync
