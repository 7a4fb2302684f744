#pragma once

#include <optional>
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
  // A place on the timeline, on the way from a victim to the culprit.
  struct Step {
    std::string text;
    std::string machine;
    std::uint32_t cpu = 0;
    bool is_state = false;  // of that vCPU, as the host saw it; else what ran on that CPU
    TimeSpan span;
  };

  // For a reader who does not know tsync's words.
  struct Story {
    std::string title;
    std::string text;
    std::vector<std::string> lines;
    std::vector<Step> steps;  // at one stall
    TimeSpan episode;
  };

  // One occasion, told in a line.
  struct Case {
    std::string text;
    VcpuId vcpu{};
    TimeSpan span;
    std::vector<Part> parts;
    std::vector<std::string> details;  // more lines
    std::optional<Story> story;
  };

  std::string_view kind;
  std::string title;
  std::string headline;
  std::vector<Table> tables;
  std::vector<Case> cases;
  std::vector<std::string> notes;
  std::vector<std::string> plain_notes;  // for a story's reader, in place of as many of the first notes
};

}  // namespace tsync
