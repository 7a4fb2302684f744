#include "host/timeline/machine.h"

#include "common/base/text.h"

namespace tsync {

Machine::Machine(File file, FormatParsing parsing)
    : file_(std::move(file)),
      symbols_([this] { return file_.read_symbols(); }),
      catalog_(header(), symbols_, file_.file().name(), parsing),
      offset_(static_cast<std::uint64_t>(header().offset_ns) +
              static_cast<std::uint64_t>(header().date_us.value_or(0)) * 1000),
      shifted_(header().time_shift.vcpu_count() > 0) {
  constexpr std::size_t kLongestName = 64;
  scale = header().scale;
  for (const std::string_view line : split(header().task_names, "\n")) {
    const auto space = line.find(' ');
    const auto pid = parse_integer<std::int32_t>(line.substr(0, space));
    if (pid && space != std::string_view::npos) task_names_[*pid] = line.substr(space + 1, kLongestName);
  }
  task_names_[0] = "<idle>";
  for (std::size_t cpu = 0; cpu < header().time_shift.vcpu_count(); ++cpu) {
    for (const SyncSample& sample : header().time_shift.samples(cpu))
      has_bounds_ = has_bounds_ || sample.error >= 0;
  }
}

std::string_view Machine::task_name(std::int32_t pid) const {
  const auto found = task_names_.find(pid);
  return found == task_names_.end() ? kNameless : found->second;
}

std::string Machine::host_name() const {
  const auto words = split(header().uname, " ");
  return words.size() > 1 && words[1] != "(none)" ? std::string(words[1]) : "";
}

bool Machine::in_nanoseconds() const {
  constexpr std::array kClocks = {"",     "local",    "global", "uptime", "perf",
                                  "mono", "mono_raw", "boot",   "tai",    "tsc2nsec"};
  return scale || contains(kClocks, header().clock);
}

std::optional<std::int64_t> Machine::error_of(std::uint32_t cpu, std::int64_t stamp) const {
  if (is_host) return 0;
  const auto ticks = has_bounds_ ? header().time_shift.error(cpu, stamp) : std::nullopt;
  return ticks ? std::optional(scale.error_to_ns(*ticks)) : std::nullopt;
}

std::string Machine::sync_method() const {
  if (!shifted_) return "none";
  if (header().annex && has_bounds_) return header().annex->sync_method;
  // trace-cmd interpolates between its probes, and not between KVM's offsets.
  return (header().time_shift.flags() & TimeShift::kInterpolate) != 0 ? "ptp" : "kvm";
}

bool Machine::filters(std::string_view system, std::string_view event) const {
  if (!header().annex) return false;
  const TraceSpec& spec = header().annex->spec;
  bool filtered = false;
  for (const EventChoice& choice : spec.events) {
    if (choice.selects(std::string(system), std::string(event))) filtered = !choice.filter.empty();
  }
  return filtered || !spec.pids.empty();
}

bool Machine::traces_cpu(std::uint32_t cpu) const {
  if (!header().annex) return true;
  const auto& cpus = header().annex->spec.cpus;
  return cpus.empty() || std::binary_search(cpus.begin(), cpus.end(), cpu);
}

bool Machine::masks_cpus() const {
  for (std::uint32_t cpu = 0; cpu < header().cpu_count; ++cpu) {
    if (!traces_cpu(cpu)) return true;
  }
  return false;
}

}  // namespace tsync
