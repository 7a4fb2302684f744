#pragma once

#include "common/base/file.h"

// What the agent takes from systemd. Without libsystemd, it can be linked statically.
namespace tsync::systemd {

// The socket of sd_listen_fds(3), or none.
File inherited_listener();

// The text of a credential that the unit loads, or none.
std::string credential(const std::string& name);

// True if standard error goes to the journal, as JOURNAL_STREAM of systemd.exec(5) tells.
bool logs_to_journal();

}  // namespace tsync::systemd
