#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "common/tracedat/page.h"

namespace tsync {

// Takes other threads' records of some events out of pages, with the stacks that follow them. A kernel
// filter holds only so many threads; this holds any number.
struct Sieve {
  std::vector<std::uint16_t> events;
  std::vector<std::uint16_t> stacks;
  std::vector<std::int32_t> threads;  // that are let through; ascending

  // Rewrites one CPU's pages in place, and returns the size of what is left. Stamps and marks of losses
  // stay as they were. `dropped_last` carries over from that CPU's previous pages.
  std::size_t apply(std::span<char> pages, const PageLayout& layout, bool& dropped_last) const;
};

}  // namespace tsync
