#include "common/ftrace/task_names.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "common/base/error.h"
#include "common/base/text.h"

namespace tsync {

std::string ReportedNames::take_fresh(std::string_view lines) {
  std::string fresh;
  for (const auto line : split(lines, "\n")) {
    const auto space = line.find(' ');
    if (space == std::string_view::npos || space + 1 == line.size() || line.ends_with(" <...>")) continue;
    if (names_.size() >= kMost) names_.clear();
    std::string& known = names_[std::string(line.substr(0, space))];
    if (known == line.substr(space + 1)) continue;
    known = line.substr(space + 1);
    fresh.append(line).push_back('\n');
  }
  return fresh;
}

void TaskNames::report(std::string_view lines) {
  const std::lock_guard lock(mutex_);
  send_lines(Metadata::Type::kTaskNames, reported_.take_fresh(lines), sink_);
}

void TaskNames::learn_from(std::string_view pages, const PageLayout& layout, Memory& memory) {
  const auto entry_for = [&](std::int32_t pid) -> Memory::Entry& {
    return memory.entries_[static_cast<std::uint32_t>(pid) % memory.entries_.size()];
  };
  std::string lines;
  std::vector<std::int32_t> unmet;
  for_each_record(pages, layout, [&](const RawRecord& record) {
    const char* payload = record.payload.data();
    const bool is_switch = switches_ && load<std::uint16_t>(payload, layout.big_endian) == switches_->id;
    for (std::size_t side = 0; is_switch && side < 2; ++side) {
      Memory::Entry met;
      if (std::max(switches_->pid_at[side] + sizeof met.pid, switches_->name_at[side] + met.name.size()) >
          record.payload.size())
        break;
      met.pid = load<std::int32_t>(payload + switches_->pid_at[side], layout.big_endian);
      std::memcpy(met.name.data(), payload + switches_->name_at[side], met.name.size());
      Memory::Entry& known = entry_for(met.pid);
      if (met.pid <= 0 || (known.pid == met.pid && known.name == met.name)) continue;
      known = met;
      const std::string_view name(met.name.data(), met.name.size());
      lines += fmt::format("{} {}\n", met.pid, name.substr(0, name.find_first_of(std::string_view("\0\n", 2))));
    }
    const auto pid = load<std::int32_t>(payload + 4, layout.big_endian);
    if (pid <= 0 || entry_for(pid).pid == pid) return;
    entry_for(pid) = {pid};
    unmet.push_back(pid);
  });
  if (lines.empty() && unmet.empty()) return;
  report(lines);
  const std::lock_guard lock(mutex_);
  if (!std::all_of(unmet.begin(), unmet.end(), [this](std::int32_t pid) { return reported_.knows(pid); }))
    stranger_ = true;
}

}  // namespace tsync
