#pragma once

#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "host/session/config.h"

namespace tsync {

class Kernel;
Kernel& this_kernel();

struct SessionStatus {
  enum class State { kConnecting, kConfigured, kTracing, kEnded, kConnectionError, kFailed };

  struct Progress {
    std::string machine;
    PageTally tally;
  };

  struct Save {
    std::string folder;
    std::string cause;
    std::int64_t reach_ns = 0;  // back from its trigger, on every machine
    bool incomplete = false;
  };

  State state = State::kConnecting;
  std::string message;  // of an error; or, once ended, why it ended by itself
  bool wrong_usage = false;
  bool incomplete = false;
  bool stopping = false;
  std::vector<Progress> progress;
  std::uint64_t bytes = 0;
  std::vector<Save> saves;      // of a flight recorder
  std::size_t saves_asked = 0;  // by save(), and now finished or given up

  bool over() const { return state >= State::kEnded; }
};

// One recording, from connecting to finished files, on a thread of its own. No call blocks but the
// destructor, which stops the recording and waits for its files. All are safe from any thread.
class Session {
 public:
  // `changed` runs on the session's thread whenever the state does change, and after each save.
  Session(SessionConfig config, std::function<void(const SessionStatus&)> changed,
          Kernel& kernel = this_kernel());
  ~Session();

  void start_tracing();                 // with deferred_start, once configured
  void save(const std::string& cause);  // of a flight recorder
  void stop();
  void abandon_guests();  // stops without waiting for them
  SessionStatus status() const;

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
  std::thread thread_;
};

}  // namespace tsync
