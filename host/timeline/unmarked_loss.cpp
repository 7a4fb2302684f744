#include "host/timeline/unmarked_loss.h"

#include "common/base/text.h"

namespace tsync {
namespace {

std::uint64_t statistic(std::string_view text, std::string_view name) {
  constexpr std::uint64_t kLargest = std::uint64_t{1} << 48;
  for (const std::string_view line : split(text, "\n")) {
    if (line.starts_with(name))
      return std::min(parse_integer<std::uint64_t>(trim(line.substr(name.size()))).value_or(0), kLargest);
  }
  return 0;
}

std::uint64_t missing_from(const MachineFile& file) {
  // trace-cmd gives the top buffer's statistics first, and a line "Buffer: NAME" before each instance's.
  std::map<std::pair<std::string_view, std::uint32_t>, std::string_view> statistics;
  std::string_view instance;
  for (const std::string& text : file.header().cpu_stats) {
    if (trim(text).starts_with("Buffer:")) instance = trim(split(trim(text), "\n")[0].substr(7));
    if (text.find("CPU:") != std::string::npos) statistics[{instance, statistic(text, "CPU:")}] = text;
  }
  std::map<std::pair<std::string_view, std::uint32_t>, PageTally> held;
  for (const TraceBuffer& buffer : file.trace().buffers()) {
    for (const CpuExtent& extent : buffer.cpus) {
      const auto own = statistics.find({buffer.name, extent.cpu});
      if (own != statistics.end() && statistic(own->second, "read events:") > 0)
        held[{buffer.name, extent.cpu}] = file.tally_of(buffer, extent);
    }
  }
  std::uint64_t missing = 0;
  const auto excess = [](std::uint64_t counted, std::uint64_t found) {
    return counted - std::min(counted, found);
  };
  for (const auto& [place, text] : statistics) {
    const PageTally& tally = held[place];
    missing += excess(statistic(text, "read events:"), tally.events) + statistic(text, "dropped events:");
    if (tally.gaps == 0 && statistic(text, "read events:") > 0) missing += statistic(text, "overrun:");
  }
  return missing;
}

}  // namespace

std::uint64_t unmarked_loss(const Machine& machine) {
  std::uint64_t missing = 0;
  for (const MachineFile* file : machine.files) {
    // Our recorder marks every loss, and its statistics also count what it sieved out or saved earlier.
    if (!file->header().writer.starts_with("tsync ")) missing += missing_from(*file);
  }
  return missing;
}

}  // namespace tsync
