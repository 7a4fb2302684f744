#pragma once

#include <functional>
#include <string>
#include <vector>

namespace tsync {

// Runs `work`, which reads untrusted files, in a child process, and returns its status. Root becomes
// nobody there; memory is capped; and the child can open no file and run no program, so open what
// it needs first. An exception in the child, or its crash, is thrown here as Error.
// Call it while this process has no other threads.
int run_confined(const std::function<int()>& work);

struct Question {
  std::vector<int> descriptors;  // those that the child keeps
  std::size_t longest_answer = 256 << 20;
  int cpu_seconds = 0;    // 0: no limit
  int idle_seconds = 60;  // with no use of the CPU, as when it inherited a lock that another thread held
  std::function<void()> meanwhile;  // called ten times a second; what it throws ends the child
};

// Confines `work` in the same way, and returns its result, which is no more to be trusted than what
// it read. For a library: it is safe beside other threads, and leaves signals alone.
std::string ask_confined(const std::function<std::string()>& work, const Question& question);

// Tries `work` in a throwaway copy of this process. False if it crashes there, or takes over 2 s of CPU.
bool survives(const std::function<void()>& work);

}  // namespace tsync
