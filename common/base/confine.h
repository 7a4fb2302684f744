#pragma once

#include <functional>

namespace tsync {

// Runs `work`, which reads untrusted files, in a child process, and returns its status. Root becomes
// nobody there; memory is capped; and the child can open no file and start no program, so open what
// it needs first. An exception in the child, or its crash, is thrown here as Error.
// Call it while this process has no other threads.
int run_confined(const std::function<int()>& work);

}  // namespace tsync
