#include "common/base/confine.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <memory>

#include "common/base/bytes.h"
#include "common/base/file.h"
#include "common/base/limits.h"
#include "common/base/log.h"
#include "common/base/sandbox.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace tsync {
namespace {

constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;

void confine() {
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  signal(SIGPIPE, SIG_IGN);
  signal(SIGCHLD, SIG_DFL);  // or survives() could not learn how its copy ended
  enter_sandbox();
}

pid_t start_child() {
  const pid_t child = fork();
  if (child < 0) fail("cannot start a process to read the trace: {}{}", errno_text(), ulimit_advice());
  return child;
}

int wait_for(pid_t child) {
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) != child)
    fail("cannot learn how the reader ended: {}", errno_text());
  return status;
}

std::string describe(const std::exception& error) {
  if (dynamic_cast<const std::bad_alloc*>(&error) == nullptr) return error.what();
  const std::string advice = ulimit_advice();
  return advice.empty() ? "reading the trace needs more than 8 GiB of memory; select less of it"
                        : "the reader is out of memory" + advice;
}

std::string likely_cause() {
  const std::string advice = ulimit_advice();
  return advice.empty() ? "; the trace may be damaged" : advice;
}

// Passes the signals that end a program on to the child, so that the caller lives to tidy up.
class SignalRelay {
 public:
  explicit SignalRelay(pid_t child) {
    target = child;
    for (std::size_t i = 0; i < kSignals.size(); ++i)
      previous_[i] = signal(kSignals[i], [](int number) { kill(target, number); });
  }
  ~SignalRelay() {
    for (std::size_t i = 0; i < kSignals.size(); ++i) signal(kSignals[i], previous_[i]);
  }

 private:
  static constexpr std::array kSignals = {SIGINT, SIGTERM, SIGHUP};
  static inline volatile std::sig_atomic_t target = 0;
  std::array<sighandler_t, kSignals.size()> previous_{};
};

[[noreturn]] void run_child(const std::function<int()>& work, const File& errors) {
  int status = kFailed;
  try {
    tzset();  // reads a file
    confine();
    status = work();
  } catch (const std::exception& error) {
    if (dynamic_cast<const UsageError*>(&error) != nullptr) status = kWrongUsage;
    errors.write(describe(error));
  }
  std::fflush(nullptr);
  _exit(status);
}

std::pair<File, File> make_pipe() {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) fail("cannot make a pipe: {}", errno_text());
  return {File(ends[0], "pipe"), File(ends[1], "pipe")};
}

void close_all_but(const std::vector<int>& kept) {
  const std::vector<std::string> names = list_folder("/proc/self/fd");
  for (const std::string& name : names) {
    if (const int descriptor = parse_integer<int>(name).value_or(-1); !contains(kept, descriptor))
      close(descriptor);
  }
}

// Leaves no core file.
void exit_on_crash() {
  for (const int crash : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT}) signal(crash, _exit);
}

// A status byte, a length, and the result or the error's text.
[[noreturn]] void answer(const std::function<std::string()>& work, Question question, const File& to_parent) {
  int status = 0;
  std::string text;
  try {
    log::silence();
    for (int number = 1; number < NSIG; ++number) signal(number, SIG_DFL);
    exit_on_crash();
    question.descriptors.push_back(to_parent.descriptor());
    close_all_but(question.descriptors);
    const itimerval limit{.it_value = {.tv_sec = question.cpu_seconds}};
    setitimer(ITIMER_PROF, &limit, nullptr);
    confine();
    text = work();
  } catch (const std::exception& error) {
    status = dynamic_cast<const UsageError*>(&error) != nullptr ? kWrongUsage : kFailed;
    text = describe(error);
  }
  try {
    to_parent.write(ByteWriter().put<std::uint8_t>(status).blob<std::uint64_t>(text).str());
  } catch (const Error&) {
    _exit(kFailed);
  }
  _exit(0);
}

// A child of ask_confined. It is killed unless it has answered, or ended.
class Answerer {
 public:
  Answerer(pid_t child, File pipe, const Question& question)
      : child_(child), pipe_(std::move(pipe)), question_(question) {}
  Answerer(const Answerer&) = delete;
  ~Answerer() {
    pollfd end{pipe_.descriptor(), 0, 0};
    if (!answered && poll(&end, 1, 0) == 0) kill(child_, SIGKILL);
    pipe_ = {};
    TEMP_FAILURE_RETRY(waitpid(child_, nullptr, 0));
  }

  std::optional<std::string> read_exactly(std::size_t size) const {
    std::string bytes(size, '\0');
    for (std::size_t done = 0; done < size;) {
      await_bytes();
      const ssize_t count = TEMP_FAILURE_RETRY(read(pipe_.descriptor(), bytes.data() + done, size - done));
      if (count <= 0) return std::nullopt;
      done += static_cast<std::size_t>(count);
    }
    return bytes;
  }

  bool answered = false;

 private:
  std::int64_t cpu_time() const {
    clockid_t clock{};
    timespec time{};
    if (clock_getcpuclockid(child_, &clock) == 0) clock_gettime(clock, &time);
    return time.tv_sec * kNsPerSecond + time.tv_nsec;
  }

  void await_bytes() const {
    constexpr int kLooksPerSecond = 10;
    pollfd input{pipe_.descriptor(), POLLIN, 0};
    std::int64_t used = 0;
    for (int idle = 0, ready; (ready = poll(&input, 1, 1000 / kLooksPerSecond)) <= 0;) {
      if (question_.meanwhile) question_.meanwhile();
      if (ready < 0) continue;
      const std::int64_t before = std::exchange(used, cpu_time());
      idle = used == before ? idle + 1 : 0;
      if (idle > question_.idle_seconds * kLooksPerSecond)
        fail("the reader has done nothing for {} s, and was stopped; try again", question_.idle_seconds);
    }
  }

  pid_t child_;
  File pipe_;
  const Question& question_;
};

}  // namespace

bool survives(const std::function<void()>& work) {
  const pid_t child = start_child();
  if (child == 0) {
    close(STDERR_FILENO);
    exit_on_crash();
    signal(SIGPROF, _exit);
    const itimerval limit{.it_value = {.tv_sec = 2}};
    setitimer(ITIMER_PROF, &limit, nullptr);
    try {
      work();
    } catch (...) {
      _exit(kFailed);
    }
    _exit(0);
  }
  return wait_for(child) == 0;
}

std::string ask_confined(const std::function<std::string()>& work, const Question& question) {
  auto [from_child, to_parent] = make_pipe();
  const pid_t child = start_child();
  if (child == 0) answer(work, question, to_parent);
  close(to_parent.release());

  // The answer says how it went, since the program may reap its children before we can.
  Answerer answerer(child, std::move(from_child), question);
  const auto head = answerer.read_exactly(1 + sizeof(std::uint64_t));
  const auto size = head ? load<std::uint64_t>(head->data() + 1) : 0;
  auto text = head && size <= question.longest_answer ? answerer.read_exactly(size) : std::nullopt;
  if (!text) fail("the reader gave no answer{}", likely_cause());
  answerer.answered = true;
  if (head->front() == kWrongUsage) throw UsageError(printable(*text));
  if (head->front() != 0) throw Error(printable(*text));
  return std::move(*text);
}

int run_confined(const std::function<int()>& work) {
  auto [from_child, to_parent] = make_pipe();
  std::fflush(nullptr);
  const pid_t child = start_child();
  if (child == 0) run_child(work, to_parent);
  close(to_parent.release());
  const SignalRelay relay(child);

  std::array<char, 4096> message{};
  const ssize_t length = TEMP_FAILURE_RETRY(read(from_child.descriptor(), message.data(), message.size() - 1));
  const int status = wait_for(child);
  if (WIFSIGNALED(status)) {
    if (WTERMSIG(status) == SIGINT || WTERMSIG(status) == SIGTERM || WTERMSIG(status) == SIGHUP)
      fail("interrupted");
    if (WTERMSIG(status) == SIGKILL && ulimit_advice().empty())
      fail("the reader was killed, as it is when the machine or its cgroup runs out of memory");
    fail("the reader was stopped by a signal ({}){}", strsignal(WTERMSIG(status)), likely_cause());
  }
  if (length > 0 && WEXITSTATUS(status) == kWrongUsage) throw UsageError(message.data());
  if (length > 0) throw Error(message.data());
  return WEXITSTATUS(status);
}

}  // namespace tsync
