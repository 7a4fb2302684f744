#include "host/cli/reading.h"

#include <cmath>

#include "common/base/confine.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "host/timeline/time_text.h"

namespace tsync {
namespace {

std::uint64_t parse_tick_rate(const std::string& text) {
  if (text.empty()) return 0;
  char* unit = nullptr;
  double hertz = std::strtod(text.c_str(), &unit);
  const std::string_view suffix = trim(unit);
  const bool known = suffix.empty() || suffix == "Hz" || suffix == "kHz" || suffix == "MHz" || suffix == "GHz";
  hertz *= suffix == "kHz" ? 1e3 : suffix == "MHz" ? 1e6 : suffix == "GHz" ? 1e9 : 1;
  if (!known || !(hertz >= 100 && hertz < 1e12)) {
    fail<UsageError>("cannot use '{}' as a clock's rate; write it like 2596000000 or 2.596GHz", text);
  }
  return static_cast<std::uint64_t>(std::llround(hertz));
}

void assign_threads(const std::string& typed, const Recording& recording) {
  const auto equals = typed.rfind('=');
  const std::string name = equals == std::string::npos ? "" : typed.substr(0, equals);
  std::vector<Machine*> guests = recording.guests();
  std::erase_if(guests, [&](const Machine* guest) { return !name.empty() && guest->name != name; });
  if (guests.size() != 1 || recording.host() == nullptr) {
    fail<UsageError>("--threads {} does not single out a guest of a host; write GUEST=TID,TID", typed);
  }
  guests[0]->vcpu_threads.clear();
  for (const auto word : split(std::string_view(typed).substr(equals + 1), ", ")) {
    const auto thread = parse_integer<std::int32_t>(word);
    if (!thread) fail<UsageError>("'{}' is not a thread id; write --threads like 171,172", word);
    guests[0]->vcpu_threads.push_back(*thread);
  }
}

std::vector<std::string> split_lists(const std::vector<std::string>& lists) {
  std::vector<std::string> items;
  for (const std::string& list : lists) {
    for (const auto item : split(list, ",")) {
      if (!trim(item).empty()) items.emplace_back(trim(item));
    }
  }
  return items;
}

}  // namespace

int with_recording(const InputOptions& input, const std::function<int(const Recording&)>& work) {
  return with_recording(input, open_inputs(input.paths), work);
}

int with_recording(const InputOptions& input, std::vector<InputFile> files,
                   const std::function<int(const Recording&)>& work) {
  const std::uint64_t hertz = parse_tick_rate(input.tick_rate);
  return run_confined([&] {
    const Recording recording(std::move(files), hertz);
    for (const std::string& threads : input.threads) assign_threads(threads, recording);
    const int status = work(recording);
    const auto shortfalls = recording.shortfalls();
    for (const std::string& shortfall : shortfalls) log::warn(shortfall);
    return status == kDone && !shortfalls.empty() ? kIncomplete : status;
  });
}

Selection parse_selection(const SelectionOptions& options, const Recording& recording) {
  Selection selection{.machines = split_lists(options.machines),
                      .tasks = split_lists(options.tasks),
                      .events = split_lists(options.events)};
  if (!options.cpus.empty()) selection.cpus = parse_cpu_list(join(options.cpus, ","));
  if (!options.from.empty()) selection.from = parse_time(options.from, recording);
  if (!options.to.empty()) selection.to = parse_time(options.to, recording);
  selection.validate(recording);
  warn_if_outside(selection.from, selection.to, recording);
  return selection;
}

}  // namespace tsync
