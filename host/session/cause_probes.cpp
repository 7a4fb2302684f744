#include "host/session/cause_probes.h"

#include <bpf/btf.h>
#include <fmt/format.h>

#include <memory>
#include <optional>

#include "common/ftrace/x86.h"

namespace tsync {
namespace {

std::optional<std::uint32_t> member_offset(const btf* types, const char* structure, std::string_view member) {
  const int id = btf__find_by_name_kind(types, structure, BTF_KIND_STRUCT);
  const btf_type* type = id > 0 ? btf__type_by_id(types, id) : nullptr;
  for (int i = 0; type != nullptr && i < btf_vlen(type); ++i) {
    if (btf__name_by_offset(types, btf_members(type)[i].name_off) == member)
      return btf_member_bit_offset(type, i) / 8;
  }
  return std::nullopt;
}

// The group's cgroup id and the run queue's CPU. None without BTF, which alone tells where those lie.
std::optional<std::string> throttle_arguments() {
  const std::unique_ptr<btf, decltype(&btf__free)> types(btf__parse_raw("/sys/kernel/btf/vmlinux"), btf__free);
  if (!types) return std::nullopt;
  const auto state = member_offset(types.get(), "task_group", "css");
  const auto cgroup = member_offset(types.get(), "cgroup_subsys_state", "cgroup");
  const auto node = member_offset(types.get(), "cgroup", "kn");
  const auto id = member_offset(types.get(), "kernfs_node", "id");
  const auto cpu = member_offset(types.get(), "rq", "cpu");
  if (!state || !cgroup || !node || !id || !cpu) return std::nullopt;
  return fmt::format("cgroup=+{}(+{}(+{}($arg1))):u64 cpu=+{}($arg2):s32", *id, *node, *state + *cgroup, *cpu);
}

}  // namespace

std::vector<Kprobe> probes_for(const TraceSpec& spec) {
  const auto asked = [&](const std::string& event) {
    return std::any_of(spec.events.begin(), spec.events.end(),
                       [&](auto& choice) { return choice.selects(std::string(Kprobes::kSystem), event); });
  };
  std::vector<Kprobe> probes = {{"over_memory_high", {"reclaim_high"}},
                                {"swap_in", {"swap_read_folio", "swap_readpage"}},
                                {"numa_scan", {"task_numa_work"}},
                                {"numa_fault", {"do_huge_pmd_numa_page"}},
                                {"page_moving", {"migration_entry_wait_on_locked"}},
                                {"copy_on_write", {"do_wp_page"}},
                                {"first_touch", {"do_anonymous_page"}},
                                {"first_touch_huge", {"do_huge_pmd_anonymous_page"}},
                                {"dirty_log", {"kvm_arch_sync_dirty_log"}},
                                {"split_lock", {"handle_guest_split_lock"}},
                                {"futex", {"do_futex"}, "op=$arg2:s32"}};
  if (const auto arguments = asked("cpu_throttle") ? throttle_arguments() : std::nullopt) {
    probes.push_back({"cpu_throttle", {"tg_throttle_down"}, *arguments});
    probes.push_back({"cpu_unthrottle", {"tg_unthrottle_up"}, *arguments});
  }
  if (!x86::kPresent) {  // where no event shows a device's message to a guest
    probes.push_back({"irqfd", {"kvm_arch_set_irq_inatomic"}});
    probes.push_back({"msi", {"kvm_set_msi"}});
  }
  std::erase_if(probes, [&](const Kprobe& probe) { return !asked(probe.event); });
  return probes;
}

}  // namespace tsync
