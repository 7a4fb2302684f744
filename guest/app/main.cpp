#include <CLI/CLI.hpp>
#include <csignal>

#include "common/base/cpus.h"
#include "common/base/log.h"
#include "common/base/process.h"
#include "common/base/version.h"
#include "guest/agent/agent.h"
#include "guest/app/settings.h"
#include "guest/app/systemd.h"

namespace tsync {
namespace {

constexpr const char* kDescription =
    R"(tsync-guest: the agent that records this VM's kernel trace for tsync-host.

It waits in the foreground for the host to connect over vsock, traces in a tracefs instance
of its own, and streams the trace out. It serves only a host that holds one of the keys
that it was given, and runs no commands. Run it as root, or through systemd.
)";

constexpr const char* kFooter = R"(
The settings file has a line NAME=VALUE for any of the long options; flags win over it.
Keys add up, from --host-key, the settings file and the systemd credential tsync.host-key.
The file's keys are read at each connection. With no key, the agent serves no one.
With LISTEN_FDS set, as by systemd's socket activation, it uses that socket instead of --port.
SIGINT, SIGTERM and SIGHUP end its sessions and remove their instances.

Status: 0 stopped by a signal, 1 failed, 2 wrong usage.)";

void clean_up() {
  if (const int removed = remove_stale_instances())
    log::info(fmt::format("removed {} tracing instances that a dead tsync process left", removed));
}

struct AgentOptions {
  std::uint32_t port = wire::kAgentPort;
  std::size_t max_sessions = 8;
  std::vector<std::string> keys;
  std::string settings_path = "/etc/tsync-guest.conf";
};

Admission admission_for(const AgentOptions& options) {
  std::vector<wire::PublicKey> given(options.keys.size());
  std::transform(options.keys.begin(), options.keys.end(), given.begin(), wire::PublicKey::parse);
  if (stored_host_keys(options.settings_path, true).empty() && given.empty())
    log::warn("no host key is set, so no one is served; run: tsync-guest --add-host-key KEY");
  const auto trusted = [given, path = options.settings_path] {
    std::vector<wire::PublicKey> keys = stored_host_keys(path, false);
    keys.insert(keys.end(), given.begin(), given.end());
    return keys;
  };
  return {trusted, options.max_sessions};
}

void serve(const AgentOptions& options) {
  Admission admission = admission_for(options);
  File listener = systemd::inherited_listener();
  const File signals = catch_signals({SIGINT, SIGTERM, SIGHUP});
  raise_descriptor_limit();
  keep_freed_memory();
  avoid_isolated_cpus();
  try {
    clean_up();
  } catch (const Error& error) {
    log::warn(error.what());  // it serves all the same, so that the host is told too
  }
  if (!listener) listener = vsock::listen(options.port);

  EventLoop loop;
  Agent agent(loop, std::move(listener), std::move(admission));
  const auto watch = loop.when_ready(signals, false, [&] { agent.shut_down(); });
  log::info("waiting for the host");

  loop.run();
}

}  // namespace
}  // namespace tsync

int main(int argc, char** argv) {
  tsync::normalise_process();
  CLI::App app(tsync::kDescription, "tsync-guest");
  tsync::AgentOptions options;
  std::optional<std::string> new_key;
  bool verbose = false;
  bool clean_only = false;
  app.add_option("--host-key", options.keys,
                 "Serve the host whose 'tsync-host key' prints this; may be repeated")
      ->delimiter(',')
      ->type_name("KEY");
  app.add_option("--add-host-key", new_key, "Add such a key to the settings file, and end")
      ->configurable(false)
      ->type_name("KEY");
  app.add_option("-p,--port", options.port, "The vsock port to listen on (default 824)")->type_name("PORT");
  app.add_option("--max-sessions", options.max_sessions, "How many sessions to serve at once (default 8)")
      ->check(CLI::Range(1, 64).description(""))
      ->type_name("N");
  app.add_flag("--clean-up", clean_only, "Remove what a dead agent left in tracefs, and end")
      ->configurable(false);
  app.add_flag("-v,--verbose", verbose, "Log each step, with its time");
  tsync::use_settings_format(app);
  const CLI::Option* settings =
      app.set_config("--config", options.settings_path, "The settings file (default /etc/tsync-guest.conf)")
          ->type_name("FILE");
  app.allow_config_extras(CLI::config_extras_mode::error);
  app.set_version_flag("--version", std::string("tsync-guest ") + tsync::kRelease);
  app.footer(tsync::kFooter);

  tsync::log::init("tsync-guest", false, tsync::systemd::logs_to_journal());
  try {
    app.parse(argc, argv);
    tsync::log::init("tsync-guest", verbose, tsync::systemd::logs_to_journal());
    if (settings->count() > 0) options.settings_path = settings->as<std::string>();
    if (new_key) {
      tsync::add_host_key(options.settings_path, tsync::wire::PublicKey::parse(*new_key));
    } else {
      clean_only ? tsync::clean_up() : tsync::serve(options);
    }
    return 0;
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    tsync::log::error(
        fmt::format("{}; check the flags and the settings file against 'tsync-guest --help'", error.what()));
    return 2;
  } catch (const tsync::UsageError& error) {
    tsync::log::error(error.what());
    return 2;
  } catch (const std::exception& error) {
    tsync::log::error(error.what());
    return 1;
  }
}
