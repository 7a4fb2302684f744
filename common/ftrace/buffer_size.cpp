#include "common/ftrace/buffer_size.h"

#include <fmt/ranges.h>

#include <string>

#include "common/base/error.h"
#include "common/base/linux_version.h"
#include "common/base/pinned_worker.h"
#include "common/ftrace/description.h"

namespace tsync {

CpuList resize_buffers(const Instance& instance, std::uint64_t kb_per_cpu) {
  const auto resize = [&](const std::string& folder) {
    if (!instance.try_write(folder + "buffer_size_kb", std::to_string(kb_per_cpu)))
      fail("cannot give each CPU a buffer of {} KiB: {}; lower -b", kb_per_cpu, errno_text());
  };
  CpuList starved = starved_cpus();
  if (starved.empty()) {
    resize("");
  } else if (instance.is_top()) {
    fail("a real-time task holds CPU {}, so the top buffer cannot be resized; leave out -b or --markers",
         starved[0]);
  }
  for (const auto cpu : starved.empty() ? CpuList{} : online_cpus()) {
    if (!contains(starved, cpu)) resize(fmt::format("per_cpu/cpu{}/", cpu));
  }
  return starved;
}

// Before Linux 6.7, the first event since boot, in any instance, grows the top buffer.
void require_events_can_be_enabled() {
  const std::string size_file = require_tracefs() + "/buffer_size_kb";
  if (linux_version_in(describe_machine()) >= LinuxVersion{6, 7} ||
      read_file(size_file).value_or("").find("expanded") == std::string::npos)
    return;
  if (const CpuList starved = starved_cpus(); !starved.empty())
    fail(
        "a real-time task holds CPU {}, and this kernel would wait for it to start tracing; once after each "
        "boot, "
        "before that task starts, run: echo 1408 >{}",
        fmt::join(starved, ", "), size_file);
}

}  // namespace tsync
