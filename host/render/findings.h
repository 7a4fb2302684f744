#pragma once

#include <string>
#include <vector>

#include "host/model/vcpu_state.h"

namespace tsync {

// An analysis's result in words, as the terminal, the page and Perfetto show it. All its text is printable.
struct Findings {
  struct Table {
    std::vector<std::string> headings;  // one that starts with '>' aligns its column to the right
    std::vector<std::vector<std::string>> rows;
  };
  struct Part {
    std::string name;
    TimeSpan span;
  };
  // One occasion, told in a line.
  struct Case {
    std::string text;
    VcpuId vcpu{};
    TimeSpan span;
    std::vector<Part> parts;
    std::vector<std::string> details;  // more lines
  };

  std::string_view kind;
  std::string title;
  std::string headline;
  std::vector<Table> tables;
  std::vector<Case> cases;
  std::vector<std::string> notes;
};

}  // namespace tsync
