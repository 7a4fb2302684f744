#pragma once

#include "host/why/result.h"

namespace tsync {

struct CauseWords {
  std::string machine;  // on which the cause lies
  std::string what;     // follows "because"
  std::string advice;
};

// `sibling` is the vCPU that a sibling_vcpu waited for. All of it is printable.
CauseWords describe_cause(const why::Detail& detail, const std::string& guest, std::uint32_t sibling = 0);
std::string describe_memory_work(std::string_view kind);

}  // namespace tsync
