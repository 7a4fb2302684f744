#include "common/base/log.h"
#include "common/base/text.h"
#include "common/ftrace/instance.h"
#include "host/cli/commands.h"
#include "host/spool/finish.h"

namespace tsync {
void clear_tracefs() {
  try {
    if (const int removed = remove_stale_instances())
      log::info(fmt::format("removed {} tracing instances that the recorder left", removed));
  } catch (const Error& error) {
    log::warn(fmt::format("the recorder's tracing instances may remain: {}", error.what()));
  }
}

namespace {

// A flight recorder's folder stands for the save that was under way.
std::string unfinished_in(const std::string& folder) {
  for (const std::string& name : list_folder(folder)) {
    std::string save = fmt::format("{}/{}", folder, name);
    if (glob_matches("save-[0-9]*", name) && has_journals(Folder::open(save))) return save;
  }
  return folder;
}

}  // namespace

int recover_command(const std::string& folder, bool json) {
  clear_tracefs();
  const std::string unfinished = unfinished_in(folder);
  finish_recording(Folder::open(unfinished));
  return print_summary(unfinished, json);
}

}  // namespace tsync
