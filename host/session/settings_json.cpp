#include <algorithm>
#include <set>

#include "common/base/text.h"
#include "host/format/json.h"
#include "host/session/settings.h"

namespace tsync {
namespace {

using Group = Setting::Group;

// "Max-Size" is "max_size".
std::string plain_key(std::string_view typed) {
  std::string key(trim(typed));
  for (char& c : key) c = c == '-' ? '_' : static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return key;
}

nlohmann::json parse_config(std::string_view text) {
  using Event = nlohmann::json::parse_event_t;
  constexpr int kDeepest = 8;
  constexpr std::size_t kMostValues = 20'000;
  if (text.size() > kLongestConfig) fail<UsageError>("it is longer than {}", format_size(kLongestConfig));
  if (text.find('\0') != std::string_view::npos)
    fail<UsageError>("it is UTF-16, or no text at all; save it as UTF-8");

  std::vector<std::set<std::string>> keys;
  std::size_t values = 0;
  const auto guard = [&](int depth, Event event, const nlohmann::json& value) {
    if (depth > kDeepest) fail<UsageError>("it nests deeper than {}", kDeepest);
    if (++values > kMostValues) fail<UsageError>("it has more than {} parts", format_count(kMostValues));
    if (event == Event::object_start) keys.emplace_back();
    if (event == Event::object_end) keys.pop_back();
    if (event == Event::key && !keys.back().insert(plain_key(value.get<std::string>())).second)
      fail<UsageError>("the key '{:.64}' is there twice; keep one", value.get<std::string>());
    return true;
  };
  try {
    return nlohmann::json::parse(text, guard, true, true);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view detail = error.what();  // after the library's own tag
    fail<UsageError>("it is not JSON: {}", detail.substr(detail.find("] ") + 2, 300));
  }
}

const Setting* setting_for(const std::string& key) {
  const auto all = all_settings();
  const auto found = std::find_if(all.begin(), all.end(), [&](const Setting& s) { return s.key == key; });
  return found == all.end() ? nullptr : &*found;
}

[[noreturn]] void refuse_key(const std::string& key, bool of_machine) {
  std::vector<std::string> known = {of_machine ? "name" : "host"};
  for (const Setting& setting : all_settings()) {
    if ((setting.group == Group::kMachine) == of_machine && setting.key != std::string_view("filter"))
      known.emplace_back(setting.key);
  }
  if (key == "filter")
    fail<UsageError>(R"(a filter goes with its event, as in {{"name": "sched_switch", "filter": "..."}})");
  if (setting_for(key) != nullptr)
    fail<UsageError>("'{}' belongs {}", key,
                     of_machine ? "at the top level" : "under \"host\", or in one of \"guests\"");
  fail<UsageError>("unknown key '{:.64}'; the keys here are {}", key, join(known, ", "));
}

void apply_object(const nlohmann::json& object, bool of_machine, ConfigDraft& draft);

void apply_scalar(const Setting& setting, const nlohmann::json& value, ConfigDraft& draft) {
  if (setting.value == nullptr) {
    if (!value.is_boolean()) fail<UsageError>("it takes true or false, without quotes");
    if (value.get<bool>()) setting.apply(draft, {});
  } else if (value.is_string()) {
    setting.apply(draft, std::string(trim(value.get<std::string>())));
  } else if (value.is_number() &&
             setting.key != std::string_view("cpu_mask")) {  // which could be decimal or not
    setting.apply(draft, value.is_number_float() ? fmt::format("{:.9f}", value.get<double>()) : value.dump());
  } else {
    fail<UsageError>("it takes text in quotes, not a JSON {}", value.type_name());
  }
}

// A guest or an event may be an object, with its "name" and what else is said of it.
void apply_item(const Setting& setting, const nlohmann::json& value, ConfigDraft& draft) {
  const std::string_view key = setting.key;
  if (!value.is_object() || (key != "guests" && !key.ends_with("events")))
    return apply_scalar(setting, value, draft);

  nlohmann::json rest = nlohmann::json::object();
  for (const auto& [name, member] : value.items()) rest[plain_key(name)] = member;
  if (!rest.contains("name")) fail<UsageError>("each object in it needs a \"name\"");
  apply_scalar(setting, rest["name"], draft);
  rest.erase("name");
  if (key == "guests") return apply_object(rest, true, draft);
  for (const auto& [name, member] : rest.items()) {
    if (name != "filter") fail<UsageError>("unknown key '{:.64}'; an event has a name and a filter", name);
    if (!member.is_null()) apply_scalar(*setting_for(name), member, draft);
  }
}

void apply_object(const nlohmann::json& object, bool of_machine, ConfigDraft& draft) {
  if (!object.is_object())
    fail<UsageError>("it must be an object in braces, not a JSON {}", object.type_name());
  for (const auto& [typed, value] : object.items()) {
    const std::string key = plain_key(typed);
    const Setting* setting = setting_for(key);
    const bool is_host = key == "host" && !of_machine;
    if (!is_host &&
        (setting == nullptr || (setting->group == Group::kMachine) != of_machine || key == "filter"))
      refuse_key(key, of_machine);
    if (value.is_null()) continue;
    try {
      if (is_host) {
        draft.turn_to(draft.config.host);
        apply_object(value, true, draft);
      } else if (value.is_array() && setting->repeats) {
        for (const auto& item : value) apply_item(*setting, item, draft);
      } else {
        apply_item(*setting, value, draft);
      }
    } catch (const UsageError& error) {
      fail<UsageError>("{}: {}", key, error.what());
    }
  }
}

}  // namespace

void apply_json(std::string_view text, ConfigDraft& draft) {
  apply_object(parse_config(text), false, draft);
  draft.turn_to(draft.config.host);
}

}  // namespace tsync
