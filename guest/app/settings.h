#pragma once

#include <CLI/CLI.hpp>
#include <string>
#include <vector>

#include "proto/wire/keys.h"

namespace tsync {

// Makes `app` read its settings file as editors leave one, and refuse what it cannot mean.
void use_settings_format(CLI::App& app);

// The keys in the settings file and in systemd's credential, as they stand now. With `strict` a malformed
// one throws; otherwise it is logged, and the rest still count.
std::vector<wire::PublicKey> stored_host_keys(const std::string& settings_path, bool strict);

void add_host_key(const std::string& settings_path, const wire::PublicKey& key);

}  // namespace tsync
