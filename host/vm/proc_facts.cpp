#include "host/vm/proc_facts.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <map>

#include "common/base/file.h"
#include "common/base/text.h"

namespace tsync {
std::string thread_file(const VmDirectory& host, std::int32_t thread, std::string_view name) {
  return read_file(fmt::format("{0}/proc/{1}/task/{1}/{2}", host.root(), thread, name)).value_or("");
}

// In the hierarchy that has the cpu controller: version 1's if there is one.
std::string cgroup_of(const VmDirectory& host, std::int32_t thread) {
  constexpr std::size_t kLongestPath = 512;
  const std::string lines = thread_file(host, thread, "cgroup");
  std::string_view path;
  for (const std::string_view line : split(lines, "\n")) {  // "ID:CONTROLLERS:PATH"
    const std::size_t at = line.find(":/");
    if (at == std::string_view::npos) continue;
    if (contains(split(line.substr(0, at), ":,"), "cpu") || (path.empty() && line.starts_with("0::")))
      path = line.substr(at + 1, kLongestPath);
  }
  return std::string(path);
}

std::string cpu_hierarchy(const VmDirectory& host) {
  const std::string mounts = read_file(host.root() + "/proc/mounts").value_or("");
  std::string_view folder;
  for (const std::string_view line : split(mounts, "\n")) {
    const auto words = split(line, " ");
    if (words.size() > 3 && (words[2] == "cgroup" ? contains(split(words[3], ","), "cpu")
                                                  : words[2] == "cgroup2" && folder.empty()))
      folder = words[1];
  }
  return host.root() + std::string(folder);
}

std::optional<ThreadStat> ThreadStat::parse(std::string_view text) {
  enum Field : std::size_t { kUser = 11, kSystem = 12, kProcessor = 36, kGuest = 40 };
  const auto fields = split(text.substr(text.rfind(')') + 1), " ");
  if (fields.size() <= kGuest) return std::nullopt;
  const auto number = [&](Field field) { return parse_integer<std::int64_t>(fields[field]).value_or(0); };
  return ThreadStat{fields[0][0], number(kUser) + number(kSystem), number(kGuest),
                    static_cast<std::uint32_t>(number(kProcessor))};
}

std::optional<std::pair<long, std::uint64_t>> system_call_of(const VmDirectory& host, std::int32_t thread) {
  const std::string text = thread_file(host, thread, "syscall");  // "16 0x12 0xae80 ...", or "running"
  const auto words = split(text, " ");
  const auto number = words.size() > 2 && words[2].size() > 2 ? parse_integer<long>(words[0]) : std::nullopt;
  if (!number) return std::nullopt;
  return std::pair(*number, parse_integer<std::uint64_t>(words[2].substr(2), 16).value_or(0));
}

std::string allowed_cpus_of(const VmDirectory& host, std::int32_t thread) {
  constexpr std::string_view kKey = "Cpus_allowed_list:";
  const std::string status = thread_file(host, thread, "status");
  for (const std::string_view line : split(status, "\n")) {
    if (line.starts_with(kKey)) return std::string(trim(line.substr(kKey.size())));
  }
  return {};
}

void find_vcpus_by_guest_time(const VmDirectory& host, Vm& vm) {
  if (std::any_of(vm.vcpu_threads.begin(), vm.vcpu_threads.end(), [](auto thread) { return thread != 0; }))
    return;
  vm.vcpu_threads = host.threads_of(vm.pid);
  std::erase_if(vm.vcpu_threads, [&](std::int32_t thread) {
    return ThreadStat::parse(thread_file(host, thread, "stat")).value_or(ThreadStat{}).guest_ticks == 0;
  });
  std::sort(vm.vcpu_threads.begin(), vm.vcpu_threads.end());
  std::erase_if(vm.helper_threads, [&](std::int32_t thread) { return contains(vm.vcpu_threads, thread); });
}

std::vector<ProcessInfo> list_processes(const VmDirectory& host) {
  std::vector<ProcessInfo> all;
  for (const std::string& entry : list_folder(host.root() + "/proc")) {
    const auto pid = parse_integer<std::int32_t>(entry);
    if (!pid || thread_file(host, *pid, "statm").starts_with("0 ")) continue;
    const std::vector<std::int32_t> threads = host.threads_of(*pid);
    const bool is_vmm = threads.size() > 1 && !host.threads_by_name(*pid).empty();
    const std::string own = cgroup_of(host, *pid);
    std::map<std::string, std::vector<std::int32_t>> by_cgroup;
    for (const auto thread : threads) by_cgroup[is_vmm ? cgroup_of(host, thread) : own].push_back(thread);
    for (auto& [cgroup, members] : by_cgroup) all.push_back({*pid, cgroup, std::move(members)});
  }
  return all;
}

std::optional<ThreadSample> sample_thread(const VmDirectory& host, std::int32_t thread) {
  constexpr std::size_t kMostFrames = 16;
  const auto status = ThreadStat::parse(thread_file(host, thread, "stat"));
  const std::string schedstat = thread_file(host, thread, "schedstat");
  const auto counters = split(schedstat, " ");
  if (!status || counters.size() < 2) return std::nullopt;
  ThreadSample sample{.thread = thread,
                      .run_ns = parse_integer<std::int64_t>(counters[0]).value_or(0),
                      .wait_ns = parse_integer<std::int64_t>(counters[1]).value_or(0),
                      .state = status->state,
                      .cpu = status->cpu,
                      .allowed_cpus = allowed_cpus_of(host, thread)};
  if (const auto call = sample.state == 'S' ? system_call_of(host, thread) : std::nullopt;
      call && call->first == SYS_futex)
    sample.futex_operation = static_cast<std::int32_t>(call->second & 0x7f);
  const std::string stack = sample.state == 'R' ? "" : thread_file(host, thread, "stack");
  std::vector<std::string> functions;
  for (const std::string_view line : split(stack, "\n")) {  // "[<0>] futex_wait+0x79/0x120"
    if (const auto words = split(line, " +"); words.size() > 1 && functions.size() < kMostFrames)
      functions.emplace_back(words[1]);
  }
  sample.stack = join(functions, " ");
  return sample;
}

std::vector<CpuQuota> quotas_above(const VmDirectory& host, const std::vector<std::int32_t>& threads) {
  std::map<std::string, std::vector<std::int32_t>> cgroups;
  for (const auto thread : threads) {
    for (std::string path = cgroup_of(host, thread); path.size() > 1; path.resize(path.rfind('/')))
      cgroups[path].push_back(thread);
  }
  const std::string hierarchy = cpu_hierarchy(host);
  std::vector<CpuQuota> quotas;
  for (const auto& [cgroup, members] : cgroups) {
    std::string limit;  // version 2 has the first file, and version 1 the others
    for (const char* name : {"/cpu.max", "/cpu.cfs_quota_us", "/cpu.cfs_period_us"})
      limit += read_file(hierarchy + cgroup + name).value_or("");
    const auto words = split(limit, " \n");
    struct stat folder {};  // whose inode number is the cgroup's id
    if (words.size() != 2 || stat((hierarchy + cgroup).c_str(), &folder) != 0) continue;
    const std::string statistics = read_file(hierarchy + cgroup + "/cpu.stat").value_or("");
    const auto counters = split(statistics, " \n");
    const auto name = std::find(counters.begin(), counters.end(), "nr_throttled");
    quotas.push_back({folder.st_ino, cgroup,
                      std::max<std::int64_t>(parse_integer<std::int64_t>(words[0]).value_or(0), 0),
                      parse_integer<std::int64_t>(words[1]).value_or(0), members,
                      counters.end() - name > 1 ? parse_integer<std::uint64_t>(name[1]).value_or(0) : 0});
  }
  return quotas;
}

}  // namespace tsync
