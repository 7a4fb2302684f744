#include "host/cli/reading.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cmath>

#include "common/base/confine.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "host/cli/reading_progress.h"
#include "host/timeline/time_input.h"
#include "host/timeline/time_text.h"
#include "host/timeline/timeline.h"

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

OpenOptions::GivenThreads parse_threads(const std::string& typed) {
  const auto equals = typed.rfind('=');
  OpenOptions::GivenThreads given{equals == std::string::npos ? "" : typed.substr(0, equals)};
  for (const auto word : split(std::string_view(typed).substr(equals + 1), ", ")) {
    const auto thread = parse_integer<std::int32_t>(word);
    if (!thread) fail<UsageError>("'{}' is not a thread id; write --threads like 171,172", word);
    given.threads.push_back(Pid{*thread});
  }
  return given;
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

OpenOptions open_options(const InputOptions& input) {
  OpenOptions options{.tick_hertz = parse_tick_rate(input.tick_rate), .find_threads = input.find_threads};
  for (const std::string& threads : input.threads) options.threads.push_back(parse_threads(threads));
  return options;
}

bool tell_shortfalls(const Recording& recording) {
  const auto shortfalls = recording.shortfalls();
  for (const std::string& shortfall : shortfalls) log::warn(shortfall);
  return !shortfalls.empty();
}

int with_recording(const InputOptions& input, const std::function<int(const Recording&)>& work) {
  return with_recording(input, open_inputs(input.paths), work);
}

int with_recording(const InputOptions& input, std::vector<InputFile> files,
                   const std::function<int(const Recording&)>& work) {
  const OpenOptions options = open_options(input);
  StatusLine line;
  return run_confined([&] {
    const Recording recording(std::move(files), options);
    for (const std::string& note : recording.notes()) log::warn(note);
    std::optional<ReadingProgress> progress;
    if (input.shows_progress) progress.emplace(recording, line);
    const int status = work(recording);
    return tell_shortfalls(recording) && status == kDone ? kIncomplete : status;
  });
}

bool leaves_screen_free(const File& output) {
  struct stat status {};
  return fstat(output.descriptor(), &status) == 0 && !S_ISFIFO(status.st_mode) &&
         isatty(output.descriptor()) == 0;
}

Selection parse_selection(const SelectionOptions& options, const Recording& recording,
                          const std::string& guest) {
  Selection selection{.machines = split_lists(options.machines),
                      .tasks = split_lists(options.tasks),
                      .events = split_lists(options.events),
                      .any_clock = true,
                      .veiled = true};
  if (!options.cpus.empty()) selection.cpus = parse_cpu_list(join(options.cpus, ","));
  const std::vector<std::string> keepers = guest.empty() ? selection.machines : std::vector{guest};
  if (!options.from.empty()) selection.range.first = parse_time(options.from, recording, keepers).first;
  if (!options.to.empty()) selection.range.last = parse_time(options.to, recording, keepers).last;
  selection.validate(recording);
  return selection;
}

void warn_if_empty(const Selection& selection, const Recording& recording) {
  if (selection.range == TimeSpan::all() || Timeline(recording, {.range = selection.range}).first_time())
    return;
  if (const std::string objection = objection_to_range(selection.range, span_of(recording), recording);
      !objection.empty())
    log::warn(objection);
}

}  // namespace tsync
