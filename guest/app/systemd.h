#pragma once

#include "common/base/file.h"

// The two protocols of systemd that the agent speaks. Without libsystemd, it can be linked statically.
namespace tsync::systemd {

// The socket of sd_listen_fds(3), or none.
File inherited_listener();

// sd_notify(3); nothing happens outside a service.
void report_ready();

// True if standard error goes to the journal, as JOURNAL_STREAM of systemd.exec(5) tells.
bool logs_to_journal();

}  // namespace tsync::systemd
