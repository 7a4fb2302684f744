#include "common/base/sandbox.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <seccomp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <memory>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"

namespace tsync {
namespace {

constexpr uid_t kNobody = 65534;
constexpr rlim_t kMemoryLimit = rlim_t{8} << 30;
constexpr rlim_t kTaskLimit = 4096;

// What the parent had mapped counts against the child's limit too.
rlim_t data_bytes() {
  const std::string statm = read_file("/proc/self/statm").value_or("");
  const auto pages = split(statm, " ");
  return pages.size() > 5 ? parse_integer<rlim_t>(pages[5]).value_or(0) * static_cast<rlim_t>(getpagesize())
                          : 0;
}

// Everything else fails with EPERM.
void allow_only_computing() {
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
  const scmp_arg_cmp only_reads{2, SCMP_CMP_EQ, 0, 0};
  rule(SCMP_ACT_ALLOW, "prlimit64", 1, &only_reads);
  if (!built || seccomp_load(filter.get()) != 0)
    fail("cannot restrict the reader: this kernel refuses seccomp");
}

void lower_limit(decltype(RLIMIT_DATA) resource, rlim_t most) {
  rlimit limit{};
  getrlimit(resource, &limit);
  limit.rlim_cur = limit.rlim_max = std::min(limit.rlim_cur, most);
  setrlimit(resource, &limit);
}

// Root in a container, or under a strict unit, may lack the right to become another user.
bool become_nobody() {
  if (setgroups(0, nullptr) != 0 || setresgid(kNobody, kNobody, kNobody) != 0 ||
      setresuid(kNobody, kNobody, kNobody) != 0)
    return false;
  lower_limit(RLIMIT_NPROC, kTaskLimit);
  return true;
}

}  // namespace

void enter_sandbox() {
  lower_limit(RLIMIT_DATA, data_bytes() + kMemoryLimit);
  const bool still_root = geteuid() == 0 && !become_nobody();
  __user_cap_header_struct self{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> no_capabilities{};
  if (syscall(SYS_capset, &self, no_capabilities.data()) != 0 && still_root)
    fail("cannot give up root's rights to read the trace: {}; run as another user", errno_text());
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (prctl(PR_GET_SECCOMP) >= 0 || errno != EINVAL) return allow_only_computing();
  // No CONFIG_SECCOMP, or qemu-user.
  if (still_root)
    fail("cannot give up root to read the trace, and this kernel has no seccomp; run as another user");
  log::debug("this kernel has no seccomp, so the reader has only its user and its limits");
}

}  // namespace tsync
