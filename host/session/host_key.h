#pragma once

#include <string>

#include "proto/wire/keys.h"

namespace tsync {

// The key in /etc/tsync/host.key, or in the file that $TSYNC_HOST_KEY_FILE names. It is made if there is
// none. Throws, with the fix, if it cannot be read, or if others could read it.
wire::HostKey load_host_key();

// What to run in a guest so that it trusts that key.
std::string trust_command(const wire::PublicKey& key);

}  // namespace tsync
