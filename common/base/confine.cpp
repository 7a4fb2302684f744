#include "common/base/confine.h"

#include <fcntl.h>
#include <grp.h>
#include <seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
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
#include "common/base/log.h"
#include "common/base/text.h"

namespace tsync {
namespace {

constexpr uid_t kNobody = 65534;
constexpr rlim_t kMemoryLimit = rlim_t{8} << 30;
constexpr rlim_t kTaskLimit = 4096;
constexpr int kFailed = 1;
constexpr int kWrongUsage = 2;

// What the parent had mapped counts against the child's limit too.
rlim_t data_bytes() {
  const std::string statm = read_file("/proc/self/statm").value_or("");
  const auto pages = split(statm, " ");
  return pages.size() > 5 ? parse_integer<rlim_t>(pages[5]).value_or(0) * static_cast<rlim_t>(getpagesize())
                          : 0;
}

// Everything else fails with EPERM.
void allow_only_computing() {
  if (prctl(PR_GET_SECCOMP) < 0 && errno == EINVAL)  // no CONFIG_SECCOMP, or qemu-user
    return log::debug("this kernel has no seccomp, so the reader has only its user and its limits");
  const std::unique_ptr<void, decltype(&seccomp_release)> filter(seccomp_init(SCMP_ACT_ERRNO(EPERM)),
                                                                 seccomp_release);
  bool built = filter != nullptr;
  const auto rule = [&](std::uint32_t action, const char* call, unsigned count, const scmp_arg_cmp* only) {
    built = built &&
            seccomp_rule_add_array(filter.get(), action, seccomp_syscall_resolve_name(call), count, only) == 0;
  };
  for (const char* call : {"read",
                           "pread64",
                           "write",
                           "writev",
                           "pwrite64",
                           "lseek",
                           "close",
                           "fstat",
                           "newfstatat",
                           "mmap",
                           "munmap",
                           "mremap",
                           "mprotect",
                           "madvise",
                           "brk",
                           "futex",
                           "rseq",
                           "set_robust_list",
                           "sched_getaffinity",
                           "sched_yield",
                           "clock_gettime",
                           "clock_nanosleep",
                           "getrandom",
                           "getpid",
                           "gettid",
                           "rt_sigprocmask",
                           "rt_sigaction",
                           "rt_sigreturn",
                           "sigaltstack",
                           "restart_syscall",
                           "wait4",
                           "setitimer",
                           "exit",
                           "exit_group"}) {
    rule(SCMP_ACT_ALLOW, call, 0, nullptr);
  }
  // Threads, and the copies that survives() makes, but no namespaces.
  const scmp_arg_cmp plain{0, SCMP_CMP_MASKED_EQ, CLONE_NEWUSER, 0};
  rule(SCMP_ACT_ALLOW, "clone", 1, &plain);
  rule(SCMP_ACT_ERRNO(ENOSYS), "clone3", 0, nullptr);  // its flags cannot be filtered; libc then uses clone
  const scmp_arg_cmp duplicate{1, SCMP_CMP_EQ, F_DUPFD_CLOEXEC, 0};
  rule(SCMP_ACT_ALLOW, "fcntl", 1, &duplicate);
  if (!built || seccomp_load(filter.get()) != 0)
    fail("cannot restrict the reader: this kernel refuses seccomp");
}

void confine() {
  const rlim_t most_data = data_bytes() + kMemoryLimit;
  if (geteuid() == 0) {
    const bool dropped = setgroups(0, nullptr) == 0 && setresgid(kNobody, kNobody, kNobody) == 0 &&
                         setresuid(kNobody, kNobody, kNobody) == 0;
    const rlimit tasks{kTaskLimit, kTaskLimit};
    setrlimit(RLIMIT_NPROC, &tasks);
    if (!dropped) fail("cannot give up root to read the trace: {}; run as another user", errno_text());
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  signal(SIGPIPE, SIG_DFL);
  const rlimit memory{most_data, most_data};
  setrlimit(RLIMIT_DATA, &memory);  // fails only if the limit is lower already
  allow_only_computing();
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
    const bool memory = dynamic_cast<const std::bad_alloc*>(&error) != nullptr;
    errors.write(memory ? "reading the trace needs more than 8 GiB of memory; select less of it"
                        : error.what());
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
    text = error.what();
  }
  try {
    to_parent.write(ByteWriter().put<std::uint8_t>(status).blob<std::uint64_t>(text).str());
  } catch (const Error&) {
    _exit(kFailed);
  }
  _exit(0);
}

std::optional<std::string> read_exactly(const File& pipe, std::size_t size) {
  std::string bytes(size, '\0');
  for (std::size_t done = 0; done < size;) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(pipe.descriptor(), bytes.data() + done, size - done));
    if (count <= 0) return std::nullopt;
    done += static_cast<std::size_t>(count);
  }
  return bytes;
}

}  // namespace

bool survives(const std::function<void()>& work) {
  const pid_t child = fork();
  if (child < 0) fail("cannot start a process: {}", errno_text());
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
  int status = kFailed;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  return status == 0;
}

std::string ask_confined(const std::function<std::string()>& work, const Question& question) {
  auto [from_child, to_parent] = make_pipe();
  const pid_t child = fork();
  if (child < 0) fail("cannot start the reader: {}", errno_text());
  if (child == 0) answer(work, question, to_parent);
  close(to_parent.release());

  // The answer says how it went, since the program may reap its children before we can.
  const auto head = read_exactly(from_child, 1 + sizeof(std::uint64_t));
  const auto size = head ? load<std::uint64_t>(head->data() + 1) : 0;
  auto text = head && size <= question.longest_answer ? read_exactly(from_child, size) : std::nullopt;
  close(from_child.release());
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  if (!text) fail("the reader gave no answer; the trace may be damaged");
  if (head->front() == kWrongUsage) throw UsageError(printable(*text));
  if (head->front() != 0) throw Error(printable(*text));
  return std::move(*text);
}

int run_confined(const std::function<int()>& work) {
  auto [from_child, to_parent] = make_pipe();
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child < 0) fail("cannot start the reader: {}", errno_text());
  if (child == 0) run_child(work, to_parent);
  close(to_parent.release());
  const SignalRelay relay(child);

  std::array<char, 4096> message{};
  const ssize_t length = TEMP_FAILURE_RETRY(read(from_child.descriptor(), message.data(), message.size() - 1));
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  if (WIFSIGNALED(status)) {
    if (WTERMSIG(status) == SIGPIPE) return 0;  // `| head` has what it wanted
    if (WTERMSIG(status) == SIGINT || WTERMSIG(status) == SIGTERM || WTERMSIG(status) == SIGHUP)
      fail("interrupted");
    fail("the reader was stopped by a signal ({}); the trace may be damaged", strsignal(WTERMSIG(status)));
  }
  if (length > 0 && WEXITSTATUS(status) == kWrongUsage) throw UsageError(message.data());
  if (length > 0) throw Error(message.data());
  return WEXITSTATUS(status);
}

}  // namespace tsync
