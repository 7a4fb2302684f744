#include "common/base/cpus.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <set>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/text.h"

namespace tsync {
namespace {

using CpuSet = std::array<cpu_set_t, kMaxCpus / CPU_SETSIZE>;

CpuList system_cpus(const std::string& kind) {
  const std::string text = read_file("/sys/devices/system/cpu/" + kind).value_or("");
  return trim(text).empty() || trim(text) == "(null)" ? CpuList{} : parse_cpu_list(text);
}

}  // namespace

CpuList parse_cpu_list(std::string_view text) {
  std::set<std::uint32_t> cpus;
  for (const auto item : split(text, ", \t\r\n")) {
    const auto dash = item.find('-');
    const auto first = parse_integer<std::uint32_t>(item.substr(0, dash));
    const auto last =
        dash == std::string_view::npos ? first : parse_integer<std::uint32_t>(item.substr(dash + 1));
    if (!first || !last || *first > *last || *last >= kMaxCpus) {
      fail<UsageError>("cannot read the CPU list '{}'; write it like 0-3,8", text);
    }
    for (auto cpu = *first; cpu <= *last; ++cpu) cpus.insert(cpu);
  }
  if (cpus.empty()) fail<UsageError>("the CPU list is empty; write it like 0-3,8");
  return {cpus.begin(), cpus.end()};
}

CpuList parse_cpu_mask(std::string_view text) {
  std::string_view digits = trim(text);
  if (digits.starts_with("0x") || digits.starts_with("0X")) digits.remove_prefix(2);
  CpuList cpus;
  std::uint32_t base = 0;
  for (auto at = digits.rbegin(); at != digits.rend(); ++at) {
    if (*at == ',') {  // a comma ends a 32-bit word, however few digits it had
      base = (base + 31) / 32 * 32;
      continue;
    }
    const auto digit = parse_integer<unsigned>({&*at, 1}, 16);
    if (!digit || base >= kMaxCpus) {
      fail<UsageError>("cannot read the CPU mask '{}'; write it in hexadecimal, as in f for CPUs 0-3", text);
    }
    for (unsigned bit = 0; bit < 4; ++bit) {
      if (*digit >> bit & 1) cpus.push_back(base + bit);
    }
    base += 4;
  }
  if (cpus.empty()) fail<UsageError>("the CPU mask '{}' holds no CPU", text);
  return cpus;
}

std::string format_cpu_mask(const CpuList& cpus) {
  std::vector<std::uint32_t> words(cpus.empty() ? 1 : cpus.back() / 32 + 1);
  for (const auto cpu : cpus) words.at(cpu / 32) |= 1U << cpu % 32;
  std::string mask = fmt::format("{:x}", words.back());
  for (auto word = words.rbegin() + 1; word != words.rend(); ++word) mask += fmt::format(",{:08x}", *word);
  return mask;
}

std::optional<std::uint32_t> vcpu_number_in(std::string_view name) {
  struct Pattern {
    std::string_view before, after;
  };
  // QEMU, Firecracker, Cloud Hypervisor, crosvm and kvmtool.
  for (const auto& [before, after] :
       {Pattern{"CPU ", "/KVM"}, {"fc_vcpu "}, {"vcpu"}, {"crosvm_vcpu"}, {"kvm-vcpu-"}}) {
    if (!name.starts_with(before) || !name.substr(before.size()).ends_with(after)) continue;
    const auto number =
        parse_integer<std::uint32_t>(name.substr(before.size(), name.size() - before.size() - after.size()));
    if (number && *number < kMaxCpus) return number;
  }
  return std::nullopt;
}

CpuList online_cpus() { return system_cpus("online"); }
CpuList possible_cpus() { return system_cpus("possible"); }

CpuList isolated_cpus() {
  const CpuList unscheduled = system_cpus("isolated");
  const CpuList tickless = system_cpus("nohz_full");
  CpuList either;
  std::set_union(unscheduled.begin(), unscheduled.end(), tickless.begin(), tickless.end(),
                 std::back_inserter(either));
  return either;
}

bool run_on(const CpuList& cpus) {
  CpuSet set{};
  for (const auto cpu : cpus) CPU_SET_S(cpu, sizeof set, set.data());
  return sched_setaffinity(0, sizeof set, set.data()) == 0;
}

void share_affinity_with(pid_t thread) {
  CpuSet set{};
  if (sched_getaffinity(0, sizeof set, set.data()) == 0) sched_setaffinity(thread, sizeof set, set.data());
}

void avoid_isolated_cpus() {
  CpuSet set{};
  if (sched_getaffinity(0, sizeof set, set.data()) != 0) return;
  for (const auto cpu : isolated_cpus()) CPU_CLR_S(cpu, sizeof set, set.data());
  sched_setaffinity(0, sizeof set, set.data());  // refused, harmlessly, if no CPU is left
}

}  // namespace tsync
