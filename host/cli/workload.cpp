#include "host/cli/workload.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "common/base/error.h"
#include "common/base/log.h"
#include "common/base/text.h"

namespace tsync {
namespace {

std::string find_program(const std::string& name) {
  const char* path = getenv("PATH");
  std::vector<std::string> places = {name};
  if (name.find('/') == std::string::npos) {
    places.clear();
    for (const auto folder : split(path != nullptr ? path : "/usr/bin:/bin", ":"))
      places.push_back(fmt::format("{}/{}", folder, name));
  }
  for (const std::string& place : places) {
    if (access(place.c_str(), X_OK) == 0 && access((place + "/.").c_str(), F_OK) != 0) return place;
  }
  fail("cannot run '{}': there is no such program; for a shell's line, write -- sh -c '...'", name);
}

}  // namespace

Workload::Workload(std::vector<std::string> words)
    : words_(std::move(words)), program_(words_.empty() ? "" : find_program(words_[0])) {}

bool Workload::start() {
  if (program_.empty()) return true;
  std::vector<char*> arguments;
  for (std::string& word : words_) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  sigset_t ignored_here = none;
  for (const int number : {SIGPIPE, SIGXFSZ}) sigaddset(&ignored_here, number);
  posix_spawnattr_setsigdefault(&attributes, &ignored_here);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  errno = posix_spawn(&pid_, program_.c_str(), nullptr, &attributes, arguments.data(), environ);
  if (errno != 0) {
    log::error(fmt::format("cannot run {}: {}", program_, errno_text()));
    pid_ = 0;
  }
  posix_spawnattr_destroy(&attributes);
  return pid_ != 0;
}

bool Workload::reap() {
  int status = 0;
  if (pid_ == 0 || waitpid(pid_, &status, WNOHANG) != pid_) return false;
  pid_ = 0;
  if (WIFEXITED(status) && WEXITSTATUS(status) != 0)
    log::warn(fmt::format("{} ended with status {}", words_[0], WEXITSTATUS(status)));
  return true;
}

void Workload::terminate() const {
  if (pid_ != 0) kill(pid_, SIGTERM);
}

}  // namespace tsync
