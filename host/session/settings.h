#pragma once

#include <span>
#include <string>

#include "host/session/config.h"

namespace tsync {

// A configuration in the making. Settings come one by one, and some refer to those before.
struct ConfigDraft {
  SessionConfig config;
  TraceSpec* machine = &config.host;
  std::span<EventChoice> latest_events;  // what a filter applies to

  ConfigDraft() = default;
  ConfigDraft(const ConfigDraft&) = delete;

  void turn_to(TraceSpec& spec) {
    machine = &spec;
    latest_events = {};
  }
};

// One thing that can be said about a recording, by a flag of `record` or by a key of the JSON.
struct Setting {
  enum class Group { kGeneral, kClocks, kMachine, kFlight };

  Group group;
  const char* key;
  const char* flags;
  const char* value;  // its name in the help; null for a switch
  const char* help;
  void (*apply)(ConfigDraft& draft, const std::string& text);  // throws UsageError
  bool repeats = false;
};

std::span<const Setting> all_settings();

inline constexpr std::size_t kLongestConfig = 1 << 20;

// Applies the JSON of docs/api.md. Throws UsageError, naming the key at fault.
void apply_json(std::string_view text, ConfigDraft& draft);

}  // namespace tsync
