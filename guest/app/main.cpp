#include <CLI/CLI.hpp>
#include <csignal>

#include "common/base/cpus.h"
#include "common/base/log.h"
#include "common/base/process.h"
#include "common/base/version.h"
#include "guest/agent/agent.h"
#include "guest/app/systemd.h"

namespace tsync {
namespace {

constexpr const char* kDescription =
    R"(tsync-guest: the agent that records this VM's kernel trace for tsync-host.

It waits in the foreground for the host to connect over vsock, traces in a tracefs instance
of its own, and streams the trace out. It serves only the host's root (CID 2, from a port
below 1024), runs no commands and never writes to disk. Run it as root, or through systemd.
)";

constexpr const char* kFooter = R"(
The settings file has a line NAME=VALUE for any of the long options; flags win over it.
With LISTEN_FDS set, as by systemd's socket activation, it uses that socket instead of --port.
SIGINT, SIGTERM and SIGHUP end its sessions and remove their instances.

Status: 0 stopped by a signal, 1 failed, 2 wrong usage.)";

void clean_up() {
  if (const int removed = remove_stale_instances())
    log::info(fmt::format("removed {} tracing instances that a dead tsync process left", removed));
}

void serve(std::uint32_t port, const Admission& admission) {
  File listener = systemd::inherited_listener();
  const File signals = catch_signals({SIGINT, SIGTERM, SIGHUP});
  raise_descriptor_limit();
  keep_freed_memory();
  avoid_isolated_cpus();
  clean_up();
  if (!listener) listener = vsock::listen(port);

  EventLoop loop;
  Agent agent(loop, std::move(listener), admission);
  const auto watch = loop.when_ready(signals, false, [&] { agent.shut_down(); });
  log::info("waiting for the host");
  systemd::report_ready();
  loop.run();
}

}  // namespace
}  // namespace tsync

int main(int argc, char** argv) {
  CLI::App app(tsync::kDescription, "tsync-guest");
  std::uint32_t port = tsync::wire::kAgentPort;
  tsync::Admission admission;
  bool verbose = false;
  bool clean_only = false;
  app.add_option("-p,--port", port, "The vsock port to listen on (default 824)")->type_name("PORT");
  app.add_flag("--any-source-port", admission.any_source_port,
               "Serve any user of the host; Firecracker and Cloud Hypervisor need this");
  app.add_option("--max-sessions", admission.max_sessions, "How many connections to serve at once (default 8)")
      ->check(CLI::Range(1, 64).description(""))
      ->type_name("N");
  app.add_flag("--clean-up", clean_only, "Remove what a dead agent left in tracefs, and end")
      ->configurable(false);
  app.add_flag("-v,--verbose", verbose, "Log each step, with its time");
  app.set_config("--config", "/etc/tsync-guest.conf", "The settings file (default /etc/tsync-guest.conf)")
      ->type_name("FILE");
  app.allow_config_extras(CLI::config_extras_mode::error);
  app.set_version_flag("--version", std::string("tsync-guest ") + tsync::kRelease);
  app.footer(tsync::kFooter);

  tsync::log::init("tsync-guest", false, tsync::systemd::logs_to_journal());
  try {
    app.parse(argc, argv);
    tsync::log::init("tsync-guest", verbose, tsync::systemd::logs_to_journal());
    clean_only ? tsync::clean_up() : tsync::serve(port, admission);
    return 0;
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    tsync::log::error(
        fmt::format("{}; check the flags and the settings file against 'tsync-guest --help'", error.what()));
    return 2;
  } catch (const std::exception& error) {
    tsync::log::error(error.what());
    return 1;
  }
}
