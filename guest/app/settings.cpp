#include "guest/app/settings.h"

#include <fcntl.h>

#include <sstream>

#include "common/base/error.h"
#include "common/base/file.h"
#include "common/base/log.h"
#include "common/base/text.h"
#include "guest/app/systemd.h"

namespace tsync {
namespace {

constexpr std::string_view kKeySetting = "host-key";

std::vector<CLI::ConfigItem> parse_settings(std::string text) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  if (text.find('\0') != std::string::npos)
    fail<UsageError>("the settings file is UTF-16, or no text at all; save it as UTF-8");
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  std::replace(text.begin(), text.end(), '\r', '\n');
  std::istringstream lines(text);
  return CLI::ConfigTOML().from_config(lines);
}

class SettingsFormat : public CLI::ConfigTOML {
 public:
  explicit SettingsFormat(const CLI::App& app) : app_(app) {}

  std::vector<CLI::ConfigItem> from_config(std::istream& input) const override {
    std::vector<CLI::ConfigItem> items = parse_settings({std::istreambuf_iterator<char>(input), {}});
    for (const CLI::ConfigItem& item : items) {
      if (item.name == "++" || item.name == "--")
        fail<UsageError>("the settings file has no sections; remove that line");
      if (!item.parents.empty() || app_.get_option_no_throw("--" + item.name) == nullptr)
        fail<UsageError>(
            "'{:.64}' in the settings file is not a setting; remove it, or see 'tsync-guest --help'",
            item.fullname());
      if (item.inputs.empty() || contains(item.inputs, ""))  // which CLI11 would take for true
        fail<UsageError>("'{}' in the settings file has no value; give it one, or remove the line", item.name);
    }
    std::erase_if(items, [](const CLI::ConfigItem& item) { return item.name == kKeySetting; });
    return items;
  }

 private:
  const CLI::App& app_;
};

}  // namespace

void use_settings_format(CLI::App& app) { app.config_formatter(std::make_shared<SettingsFormat>(app)); }

std::vector<wire::PublicKey> stored_host_keys(const std::string& settings_path, bool strict) {
  std::vector<wire::PublicKey> keys;
  const auto take = [&](const std::string& source, std::string_view list) {
    for (const std::string_view word : split(list, ", \t\r\n")) {
      try {
        keys.push_back(wire::PublicKey::parse(word));
      } catch (const UsageError& error) {
        if (strict) fail<UsageError>("{}: {}", source, error.what());
        log::debug(fmt::format("{}: {}", source, error.what()));
      }
    }
  };
  for (const CLI::ConfigItem& item : parse_settings(read_file(settings_path).value_or(""))) {
    if (item.fullname() == kKeySetting) take(settings_path, join(item.inputs, " "));
  }
  take("the credential tsync.host-key", systemd::credential("tsync.host-key"));
  return keys;
}

void add_host_key(const std::string& settings_path, const wire::PublicKey& key) {
  if (contains(stored_host_keys(settings_path, true), key)) return log::info("that key is trusted already");
  const std::string before = read_file(settings_path).value_or("");
  File::open(settings_path, O_WRONLY | O_APPEND | O_CREAT, 0644)
      .write(fmt::format("{}{}={}\n", before.empty() || before.ends_with('\n') ? "" : "\n", kKeySetting,
                         key.text()));
  log::info(fmt::format("added the key to {}; that host may trace this guest from now on", settings_path));
}

}  // namespace tsync
