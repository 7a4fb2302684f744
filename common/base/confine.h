#pragma once

#include <functional>

namespace tsync {

// Runs `work`, which reads untrusted files, in a child process, and returns its status. Root becomes
// nobody there; memory is capped; and the child can open no file and run no program, so open what
// it needs first. An exception in the child, or its crash, is thrown here as Error.
// Call it while this process has no other threads.
int run_confined(const std::function<int()>& work);

// Tries `work` in a throwaway copy of this process. False if it crashes there, or takes over 2 s of CPU.
bool survives(const std::function<void()>& work);

}  // namespace tsync
