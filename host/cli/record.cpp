#include <poll.h>
#include <spawn.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <ctime>

#include "common/base/log.h"
#include "common/base/process.h"
#include "host/cli/commands.h"
#include "host/cli/status_line.h"
#include "host/session/session.h"

namespace tsync {
namespace {

using State = SessionStatus::State;

std::string dated_name() {
  const std::time_t now = std::time(nullptr);
  std::tm fields{};
  std::array<char, 32> name{};
  strftime(name.data(), name.size(), "tsync-%Y%m%d-%H%M%S", localtime_r(&now, &fields));
  return name.data();
}

// Found before anything starts, so that a typo costs no recording.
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

class Command {
 public:
  explicit Command(std::vector<std::string> words)
      : words_(std::move(words)), program_(words_.empty() ? "" : find_program(words_[0])) {}

  // False if it could not.
  bool start_once() {
    if (program_.empty() || std::exchange(started_, true)) return true;
    std::vector<char*> arguments;
    for (std::string& word : words_) arguments.push_back(word.data());
    arguments.push_back(nullptr);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    errno = posix_spawn(&pid_, program_.c_str(), nullptr, &attributes, arguments.data(), environ);
    if (errno != 0) {
      log::error(fmt::format("cannot run {}: {}", program_, errno_text()));
      pid_ = 0;
    }
    posix_spawnattr_destroy(&attributes);
    return pid_ != 0;
  }

  bool running() const { return pid_ != 0; }

  // True if it has just ended.
  bool reap() {
    int status = 0;
    if (pid_ == 0 || waitpid(pid_, &status, WNOHANG) != pid_) return false;
    pid_ = 0;
    if (WIFEXITED(status) && WEXITSTATUS(status) != 0)
      log::warn(fmt::format("{} ended with status {}", words_[0], WEXITSTATUS(status)));
    return true;
  }

  void terminate() const {
    if (pid_ != 0) kill(pid_, SIGTERM);
  }

 private:
  std::vector<std::string> words_;
  std::string program_;
  bool started_ = false;
  pid_t pid_ = 0;
};

std::string progress_text(const SessionStatus& status, std::int64_t elapsed) {
  if (status.stopping) return "Finishing... (Ctrl-C again to stop waiting for the guests)";
  if (status.state != State::kTracing) return "Connecting and syncing clocks...";
  std::string text = fmt::format("Recording {} s, {}", elapsed / kNsPerSecond, format_size(status.bytes));
  for (const auto& [machine, tally] : status.progress) {
    text += fmt::format(" | {} {}{}", machine, format_count(tally.events),
                        tally.gaps > 0 ? " (LOSING EVENTS)" : "");
  }
  return text + " | Ctrl-C stops";
}

struct Outcome {
  SessionStatus status;
  bool command_failed = false;
};

Outcome supervise(SessionConfig config, Command& command) {
  constexpr int kRedrawMs = 200;
  const File signals = catch_signals({SIGINT, SIGTERM, SIGHUP, SIGCHLD});
  const File news(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd");
  Session session(std::move(config), [&](const SessionStatus&) { eventfd_write(news.descriptor(), 1); });
  StatusLine line;
  Outcome outcome;
  bool interrupted = false;
  for (std::optional<std::int64_t> began; !(outcome.status = session.status()).over();) {
    if (outcome.status.state == State::kTracing && !began) {
      began = steady_ns();
      line.show({});
      outcome.command_failed = !command.start_once();
      if (outcome.command_failed) session.stop();
    }
    line.show(progress_text(outcome.status, began ? steady_ns() - *began : 0));
    std::array<pollfd, 2> waits = {{{signals.descriptor(), POLLIN, 0}, {news.descriptor(), POLLIN, 0}}};
    poll(waits.data(), waits.size(), kRedrawMs);
    eventfd_t count = 0;
    eventfd_read(news.descriptor(), &count);
    while (const int signal = next_signal(signals)) {
      if (signal == SIGINT && interrupted) session.abandon_guests();
      interrupted = interrupted || signal != SIGCHLD;
      if (signal != SIGCHLD || command.reap()) session.stop();
    }
  }
  return outcome;
}

}  // namespace

int record_command(SessionConfig config, const std::vector<std::string>& words, bool json) {
  if (config.output.empty()) config.output = dated_name();
  const std::string folder = config.output;
  Command command(words);
  raise_descriptor_limit();
  const auto [status, command_failed] = supervise(std::move(config), command);
  // A fault of the recording is no reason to cut the user's work short.
  if (status.message.empty()) command.terminate();
  if (status.wrong_usage) throw UsageError(status.message);
  if (status.state != State::kEnded) throw Error(status.message);
  if (!status.message.empty())
    log::info("stopped: " + status.message + (command.running() ? "; the command runs on" : ""));
  int result = status.incomplete ? kIncomplete : kDone;
  try {
    result = std::max(result, print_summary(folder, json));
  } catch (const Error& error) {
    log::warn(fmt::format("the recording is in {}, but cannot be summed up: {}", folder, error.what()));
    result = kIncomplete;
  }
  return command_failed ? kFailed : result;
}

}  // namespace tsync
