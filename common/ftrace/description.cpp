#include "common/ftrace/description.h"

#include <sys/utsname.h>
#include <unistd.h>

#include "common/base/cpus.h"
#include "common/base/text.h"
#include "common/ftrace/kprobes.h"

namespace tsync {
namespace {

using Type = Metadata::Type;

constexpr std::size_t kPieceSize = 256 << 10;

std::vector<std::int32_t> numbered_entries(const std::string& folder) {
  std::vector<std::int32_t> numbers;
  for (const std::string& name : list_folder(folder)) {
    if (const auto number = parse_integer<std::int32_t>(name)) numbers.push_back(*number);
  }
  return numbers;
}

std::string task_name(const std::string& folder) {
  const std::string text = read_file(folder + "/comm").value_or("");
  return text.substr(0, text.find('\n'));
}

}  // namespace

void describe_kernel(const Instance& instance, const EnabledEvents& events, const MetadataSink& sink) {
  sink({Type::kHeaderPage, {}, instance.read("events/header_page")});
  sink({Type::kHeaderEvent, {}, instance.read("events/header_event")});
  const std::string tracefs = require_tracefs();
  const auto send_format = [&](const std::string& event) {
    if (auto text = read_file(fmt::format("{}/events/{}/format", tracefs, event))) {
      const bool is_probe = event.starts_with(fmt::format("{}_", Kprobes::kSystem));
      sink({Type::kFormat, event.substr(0, is_probe ? Kprobes::kSystem.size() : event.find('/')),
            std::move(*text)});
    }
  };
  for (const std::string name : {"function", "funcgraph_entry", "funcgraph_exit", "kernel_stack", "user_stack",
                                 "print", "bprint", "bputs", "raw_data"}) {
    send_format("ftrace/" + name);
  }
  for (const auto& [event, choice] : events) send_format(event);
  send_lines(Type::kPrintk, read_file(tracefs + "/printk_formats").value_or(""), sink);
}

void describe_cpu_stats(const Instance& instance, const MetadataSink& sink) {
  for (const auto cpu : online_cpus()) {
    sink({Type::kCpuStats,
          {},
          fmt::format("CPU: {}\n{}", cpu, instance.read(fmt::format("per_cpu/cpu{}/stats", cpu)))});
  }
}

void describe_process_maps(const std::vector<std::int32_t>& pids, const MetadataSink& sink) {
  if (!read_file("/proc/1/maps")) {
    sink({Type::kNote,
          {},
          "user frames stay addresses, as its sandbox hides processes' mappings; to name them, link "
          "/usr/share/tsync-guest/user-stacks.conf into /etc/systemd/system/tsync-guest.service.d there"});
  }
  for (const auto pid : pids.empty() ? numbered_entries("/proc") : pids) {
    const std::string folder = fmt::format("/proc/{}", pid);
    const std::string maps = read_file(folder + "/maps").value_or("");
    std::string lines;
    std::size_t count = 0;
    for (const auto line : split(maps, "\n")) {
      const auto words = split(line, " ");  // range, permissions, offset, device, inode, path
      if (words.size() < 6 || words[5][0] != '/' || lines.size() > kPieceSize) continue;
      const auto range = split(words[0], "-");
      lines += fmt::format("{} {} {}\n", range.front(), range.back(), words[5]);
      ++count;
    }
    if (count == 0) continue;
    sink({Type::kProcessMaps, std::to_string(pid),
          fmt::format("{:x} {:x} {}\n{}", pid, count, task_name(folder), lines)});
  }
}

std::string describe_machine() {
  utsname name{};
  uname(&name);
  return join({name.sysname, name.nodename, name.release, name.machine}, " ");
}

OfflineCpus::OfflineCpus() : online_(online_cpus()) {}

void OfflineCpus::look() {
  const CpuList before = std::exchange(online_, online_cpus());
  std::set_difference(before.begin(), before.end(), online_.begin(), online_.end(),
                      std::inserter(gone_, gone_.end()));
}

void OfflineCpus::report(const MetadataSink& sink) {
  for (const auto cpu : std::exchange(gone_, {})) sink({Type::kOfflineCpu, std::to_string(cpu)});
}

std::string running_task_names() {
  std::string lines;
  for (const auto pid : numbered_entries("/proc")) {
    const std::string tasks = fmt::format("/proc/{}/task", pid);
    for (const auto tid : numbered_entries(tasks)) {
      // /proc adds a worker's current job to its name, which the trace does not.
      std::string name = task_name(fmt::format("{}/{}", tasks, tid));
      if (name.starts_with("kworker/")) name = name.substr(0, name.find_first_of("-+"));
      lines += fmt::format("{} {}\n", tid, name.substr(0, 15));
    }
  }
  return lines;
}

void send_lines(Type type, std::string_view text, const MetadataSink& sink) {
  while (!text.empty()) {
    const std::size_t line_end = text.find('\n', kPieceSize);
    const std::size_t size = line_end == std::string_view::npos ? text.size() : line_end + 1;
    sink({type, {}, std::string(text.substr(0, size))});
    text.remove_prefix(size);
  }
}

}  // namespace tsync
