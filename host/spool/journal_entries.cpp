#include "host/spool/journal_entries.h"

#include "common/base/text.h"

namespace tsync {

void read_task_names(std::string_view lines, TaskNameTable& table) {
  constexpr std::size_t kLongestName = 64;
  constexpr std::int32_t kLargestPid = 1 << 22;
  // trace-cmd stops at the first line that it cannot read, as a newline in a name would make.
  for (const std::string_view line : split(lines, "\n")) {
    const auto space = line.find(' ');
    const auto pid = parse_integer<std::int32_t>(line.substr(0, space));
    if (!pid || *pid <= 0 || *pid > kLargestPid || space == std::string_view::npos) continue;
    std::string_view name = line.substr(space + 1, kLongestName);
    name = name.substr(0, name.find('\0'));
    if (!trim(name).empty()) table[*pid] = name;
    if (table.size() > kMostTaskNames) table.erase(std::prev(table.end()));
  }
}

}  // namespace tsync
