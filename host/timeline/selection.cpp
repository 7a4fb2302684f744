#include "host/timeline/selection.h"

#include <algorithm>

#include "common/base/grow.h"
#include "common/base/text.h"
#include "host/timeline/stacks.h"
#include "host/timeline/timeline.h"

namespace tsync {
namespace {

// The file's list may lack a task that the events show.
bool has_task(const Recording& recording, const Selection& selection, const std::string& task) {
  for (const auto& file : recording.files()) {
    if (!selection.machines.empty() && !contains(selection.machines, file->machine().name)) continue;
    for (const auto& [pid, name] : file->task_names()) {
      if (task_matches({task}, pid, std::string(name))) return true;
    }
  }
  Timeline timeline(recording, {.machines = selection.machines, .any_clock = true});
  std::set<std::pair<Pid, std::string>> seen;
  for (Batch batch; timeline.next(batch); seen.clear()) {
    for (const Event& event : batch.events) {
      const Field* next = event.format->name == "sched_switch" ? event.format->field("prev_comm") : nullptr;
      seen.emplace(event.pid(), next != nullptr ? next->text(event.payload()) : event.comm());
    }
    if (std::any_of(seen.begin(), seen.end(),
                    [&](auto& each) { return task_matches({task}, each.first, each.second); }))
      return true;
  }
  return false;
}

}  // namespace

bool task_matches(const std::vector<std::string>& tasks, Pid pid, const std::string& name) {
  const std::string number = std::to_string(raw(pid));
  return std::any_of(tasks.begin(), tasks.end(), [&](const std::string& task) {
    return task == number || task == name || task == name + "-" + number || glob_matches(task, name);
  });
}

bool Selection::takes_all_until_its_end() const {
  return range.first == HostTime::min() && machines.empty() && cpus.empty() && tasks.empty() && events.empty();
}

bool Selection::selects(const Stream& stream) const {
  return (machines.empty() || contains(machines, stream.file->machine().name)) &&
         (cpus.empty() || contains(cpus, raw(stream.cpu)));
}

void Selection::validate(const Recording& recording) const {
  std::vector<std::string> names;
  std::vector<std::string> formats;
  std::uint32_t cpu_count = 0;
  for (const auto& file : recording.files()) {
    if (!contains(names, file->machine().name)) names.push_back(file->machine().name);
    cpu_count = std::max(cpu_count, file->header().cpu_count);
    for (std::string& name : file->catalog().names()) formats.push_back(std::move(name));
  }
  if (const Host* host = recording.host(); host != nullptr && !machines.empty()) {
    for (const HostedVm& vm : host->vms) {
      if (vm.guest == nullptr) names.push_back(vm.name);
    }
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
  for (const std::string& task : tasks) {
    if (!has_task(recording, *this, task))
      fail<UsageError>(
          "the recording has no task '{}'; give a pid, or a name as 'report' prints it, in at most 15 "
          "characters",
          task);
  }
  if (range.first > range.last) fail<UsageError>("--from is after --to");
}

EventFilter::EventFilter(const Selection& selection) : tasks_(selection.tasks) {
  for (const std::string& pattern : selection.events) events_.push_back({pattern});
}

bool EventFilter::passes(const Event& event) {
  if (event.is_missed()) return true;
  Verdicts& verdicts = grown_to(files_, event.file().index());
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
