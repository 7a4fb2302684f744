#pragma once

#include <string>

namespace tsync {

// "; raise ulimit -v, which is 50000", for the limits on memory, tasks and CPU time that are low enough
// to stop a reader. Empty if none is.
std::string ulimit_advice();

}  // namespace tsync
