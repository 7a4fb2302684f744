#include "host/timeline/machine.h"

#include <algorithm>

#include "common/base/text.h"

namespace tsync {

std::uint32_t Machine::cpu_count() const {
  std::uint32_t count = 0;
  for (const MachineFile* file : files) count = std::max(count, file->header().cpu_count);
  return count;
}

bool Guest::Part::knows_threads() const {
  return std::any_of(threads.begin(), threads.end(), [](Pid thread) { return thread != Pid::kIdle; });
}

const Guest::Part& Guest::part_of(const MachineFile& file) const {
  return parts[file.index() - files.front()->index()];
}

const ThreadOwner* Host::owner_of(Pid thread) const {
  const auto found = owners.find(thread);
  return found == owners.end() ? nullptr : &found->second;
}

std::string_view guest_name_in(std::string_view listed) {
  const std::size_t plus = listed.rfind('+');
  return plus != 0 && plus != std::string_view::npos && parse_integer<unsigned>(listed.substr(plus + 1))
             ? listed.substr(0, plus)
             : listed;
}

}  // namespace tsync
