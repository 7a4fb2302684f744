#include "host/timeline/selection.h"

#include <algorithm>

#include "common/base/grow.h"
#include "common/base/text.h"
#include "host/timeline/stacks.h"

namespace tsync {
bool task_matches(const std::vector<std::string>& tasks, std::int32_t pid, const std::string& name) {
  const std::string number = std::to_string(pid);
  return std::any_of(tasks.begin(), tasks.end(), [&](const std::string& task) {
    return task == number || task == name || task == fmt::format("{}-{}", name, pid) ||
           glob_matches(task, name);
  });
}

bool Selection::selects(const Stream& stream) const {
  return (machines.empty() || contains(machines, stream.machine->name)) &&
         (cpus.empty() || contains(cpus, stream.cpu));
}

void Selection::validate(const Recording& recording) const {
  std::vector<std::string> names;
  std::vector<std::string> formats;
  std::uint32_t cpu_count = 0;
  for (const auto& machine : recording.machines()) {
    names.push_back(machine->name);
    cpu_count = std::max(cpu_count, machine->header().cpu_count);
    for (std::string& name : machine->catalog().names()) formats.push_back(std::move(name));
  }
  for (const std::string& name : machines) {
    if (!contains(names, name))
      fail<UsageError>("no machine is called '{}'; the recording has {}", name, join(names, ", "));
  }
  if (!cpus.empty() && cpus.front() >= cpu_count)
    fail<UsageError>("no machine has CPU {}; the most has {} CPUs", cpus.front(), cpu_count);
  for (const std::string& pattern : events) {
    const auto matches = [&](const std::string& name) {
      return EventChoice{pattern}.selects(name.substr(0, name.find(':')), name.substr(name.find(':') + 1));
    };
    if (std::none_of(formats.begin(), formats.end(), matches)) {
      fail<UsageError>("the recording has no event '{}'; 'tsync-host info --events' lists those that it has",
                       pattern);
    }
  }
  if (from > to) fail<UsageError>("--from is after --to");
}

EventFilter::EventFilter(const Selection& selection) : tasks_(selection.tasks) {
  for (const std::string& pattern : selection.events) events_.push_back({pattern});
}

bool EventFilter::passes(const Event& event) {
  if (event.is_missed()) return true;
  Verdicts& verdicts = grown_to(machines_, event.machine().index);
  const EventFormat& format = *event.format;
  std::optional<bool>& wanted = grown_to(verdicts.formats, format.index);
  if (!wanted) {
    wanted = events_.empty() || std::any_of(events_.begin(), events_.end(),
                                            [&](auto& e) { return e.selects(format.system, format.name); });
  }
  bool passed = *wanted;
  if (passed && !tasks_.empty()) {
    const auto [verdict, fresh] = verdicts.pids.try_emplace(event.pid());
    if (fresh) verdict->second = task_matches(tasks_, event.pid(), std::string(event.comm()));
    passed = verdict->second;
  }
  if (event.stream->index >= last_passed_.size()) last_passed_.resize(event.stream->index + 1);
  if (is_stack(format)) return passed || last_passed_[event.stream->index];
  last_passed_[event.stream->index] = passed;
  return passed;
}

}  // namespace tsync
