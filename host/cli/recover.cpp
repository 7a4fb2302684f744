#include "common/base/log.h"
#include "common/ftrace/instance.h"
#include "host/cli/commands.h"
#include "host/spool/finish.h"

namespace tsync {

int recover_command(const std::string& folder, bool json) {
  finish_recording(Folder::open(folder));
  try {
    if (const int removed = remove_stale_instances())
      log::info(fmt::format("removed {} tracing instances that the recorder left", removed));
  } catch (const Error& error) {
    log::warn(fmt::format("the recorder's tracing instances may remain: {}", error.what()));
  }
  return print_summary(folder, json);
}

}  // namespace tsync
