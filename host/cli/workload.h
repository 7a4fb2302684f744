#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

namespace tsync {

// The command that `record` runs while it traces, if there is one.
class Workload {
 public:
  // Throws if there is no such program, so that a typo costs no recording.
  explicit Workload(std::vector<std::string> words);

  bool start();  // false if it could not
  bool running() const { return pid_ != 0; }
  bool reap();  // true if it has just ended
  void terminate() const;

 private:
  std::vector<std::string> words_;
  std::string program_;
  pid_t pid_ = 0;
};

}  // namespace tsync
