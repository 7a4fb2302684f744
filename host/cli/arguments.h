#pragma once

#include <CLI/CLI.hpp>

#include "common/base/error.h"
#include "common/base/text.h"

namespace tsync {

// An option whose every use is handled at once, in the order typed.
inline CLI::Option* each(CLI::App& app, const std::string& flags, const std::string& value,
                         const std::string& description, std::function<void(const std::string&)> set) {
  const auto named = [flags, set = std::move(set)](const std::string& text) {
    try {
      set(std::string(trim(text)));
    } catch (const UsageError& error) {
      fail<UsageError>("{}: {}", flags.substr(0, flags.find(',')), error.what());
    }
  };
  return app.add_option_function<std::string>(flags, named, description)->type_name(value)->trigger_on_parse();
}

inline void add_json(CLI::App& app, bool& json) { app.add_flag("--json", json, "Print JSON"); }

// Each declares a command's flags, and returns what runs it.
std::function<int()> declare_top(CLI::App& app);
std::function<int()> declare_watch(CLI::App& app);
std::function<int()> declare_incidents(CLI::App& app);

}  // namespace tsync
