#include "host/live/host_counters.h"

#include <unistd.h>

#include "common/base/cpus.h"
#include "common/base/file.h"
#include "common/base/grow.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace tsync {

std::int64_t ticks_to_ns(std::int64_t ticks) {
  static const std::int64_t tick = kNsPerSecond / sysconf(_SC_CLK_TCK);
  return ticks * tick;
}

std::optional<std::uint64_t> counter_named(std::string_view name, std::string_view lines) {
  for (std::size_t at = lines.find(name); at != std::string_view::npos; at = lines.find(name, at + 1)) {
    const std::string_view rest = lines.substr(at + name.size());
    if ((at == 0 || lines[at - 1] == '\n') && rest.starts_with(' '))
      return parse_integer<std::uint64_t>(rest.substr(1, rest.find_first_of(" \n", 1) - 1));
  }
  return std::nullopt;
}

HostCounters::HostCounters(const VmDirectory& host, std::int64_t now)
    : proc_(host.root() + "/proc/"), totals_(read_totals(now)) {}

HostSecond HostCounters::read_totals(std::int64_t now) {
  enum Column : std::size_t { kUser = 1, kNice, kSystem, kIdle, kIoWait, kIrq, kSoftirq };
  const std::string text = read_file(proc_ + "stat").value_or("");
  HostSecond totals{.interval = now,
                    .cpus = 0,
                    .switches = counter_named("ctxt", text).value_or(0),
                    .interrupts = counter_named("intr", text).value_or(0)};
  for (const std::string_view line : split(text, "\n")) {
    if (!line.starts_with("cpu")) break;
    const auto columns = split(line, " ");
    const auto cpu = parse_integer<std::uint32_t>(columns[0].substr(3));
    if (!cpu || *cpu >= kMaxCpus || columns.size() <= kSoftirq) continue;
    const auto time = [&](Column column) {
      return ticks_to_ns(parse_integer<std::int64_t>(columns[column]).value_or(0));
    };
    ++totals.cpus;
    grown_to(totals.in_interrupts, *cpu) = time(kIrq) + time(kSoftirq);
    totals.busy += time(kUser) + time(kNice) + time(kSystem) + totals.in_interrupts[*cpu];
  }
  const std::uint64_t pages = counter_named("pswpin", read_file(proc_ + "vmstat").value_or("")).value_or(0);
  totals.swapped_in = std::exchange(pages_swapped_in_, pages) < pages;
  return totals;
}

HostSecond HostCounters::close_second(std::int64_t now) {
  HostSecond second = read_totals(now);
  const HostSecond before = std::exchange(totals_, second);
  second.interval = std::max<std::int64_t>(now - before.interval, 1);
  second.cpus = std::max<std::size_t>(second.cpus, 1);
  // A CPU that comes or goes takes its whole past along.
  second.busy = std::clamp<std::int64_t>(second.busy - before.busy, 0,
                                         second.interval * static_cast<std::int64_t>(second.cpus));
  second.switches -= std::min(before.switches, second.switches);
  second.interrupts -= std::min(before.interrupts, second.interrupts);
  second.in_interrupts.resize(before.in_interrupts.size());
  for (std::size_t cpu = 0; cpu < before.in_interrupts.size(); ++cpu)
    second.in_interrupts[cpu] =
        totals_.cpus == before.cpus ? second.in_interrupts[cpu] - before.in_interrupts[cpu] : 0;
  return second;
}

}  // namespace tsync
