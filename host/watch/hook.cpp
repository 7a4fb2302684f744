#include "host/watch/hook.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>
#include <filesystem>

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/base/units.h"

namespace tsync {
namespace {

// In a process group of its own, with its output on our standard error, which leaves the incidents' lines
// alone.
pid_t spawn_shell(const std::string& script, const std::string& argument) {
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);

  const std::array<const char*, 6> words = {"sh",   "-c", script.c_str(), "tsync-hook", argument.c_str(),
                                            nullptr};
  pid_t child = 0;
  const int error =
      posix_spawn(&child, "/bin/sh", &actions, &attributes, const_cast<char**>(words.data()), environ);
  posix_spawn_file_actions_destroy(&actions);
  posix_spawnattr_destroy(&attributes);
  if (error != 0) fail("it cannot be started: {}", strerror(error));
  return child;
}

}  // namespace

void Hook::run_now(const std::string& folder) const {
  constexpr std::int64_t kPatience = 60 * kNsPerSecond;
  constexpr std::int64_t kPatienceAtTheEnd = 5 * kNsPerSecond;
  const pid_t child = spawn_shell(command_ + " \"$1\"", std::filesystem::absolute(folder));
  int status = 0;
  for (const std::int64_t began = steady_ns(); waitpid(child, &status, WNOHANG) == 0;
       std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
    if (steady_ns() - began > (ending_ ? kPatienceAtTheEnd : kPatience)) kill(-child, SIGKILL);
  }
  if (WIFSIGNALED(status)) fail("it was killed, as it is after a minute");
  if (WEXITSTATUS(status) != 0) fail("its status was {}", WEXITSTATUS(status));
}

void Hook::run(const std::string& folder) {
  constexpr std::size_t kMostWaiting = 64;
  if (command_.empty()) return;
  const auto tell = [this, folder](std::string_view problem) {
    ++failures_;
    log::warn(fmt::format("the hook failed for {}: {}", folder, problem));
  };
  if (waiting_ >= kMostWaiting) return tell("too many are waiting for their turn");
  ++waiting_;
  worker_.run([this, folder, tell] {
    try {
      if (--waiting_ > 0 && ending_) fail("watch has ended");
      run_now(folder);
    } catch (const std::exception& error) {
      tell(error.what());
    }
  });
}

}  // namespace tsync
