#pragma once

#include "common/ftrace/description.h"

// To list its symbols costs a kernel more than all the rest of a recording's set-up.

namespace tsync {

// From least to most.
enum class SymbolNeed {
  kNone,
  kMarkers,  // the one function that a marker names
  kLasting,  // those of the kernel and its modules, for which this process's earlier list may do
  kAll,      // those of BPF programs too
};

void describe_symbols(SymbolNeed need, const MetadataSink& sink);

}  // namespace tsync
