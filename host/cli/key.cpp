#include "host/cli/commands.h"
#include "host/cli/table.h"
#include "host/session/host_key.h"

namespace tsync {

int key_command() {
  print_line(load_host_key().public_key().text());
  return kDone;
}

}  // namespace tsync
