#include <fcntl.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <csignal>

#include "common/base/cpus.h"
#include "common/base/log.h"
#include "common/base/process.h"
#include "common/base/version.h"
#include "guest/agent/agent.h"
#include "proto/link/vsock.h"

namespace tsync {
namespace {

constexpr const char* kDescription =
    R"(tsync-guest: the agent that records this VM's kernel trace for tsync-host.

It waits in the foreground for the host to connect over vsock, traces in a tracefs
instance of its own, and streams the trace out. It serves only the host (CID 2),
runs no commands and never writes to disk. Run it as root, or as the systemd service.
)";

constexpr const char* kFooter = R"(
With LISTEN_FDS set, as by systemd's socket activation, it uses that socket instead of --port.
SIGINT, SIGTERM and SIGHUP end its sessions and remove their instances.

Status: 0 stopped by a signal, 1 failed, 2 wrong usage.)";

// The protocol of sd_listen_fds(3).
File inherited_listener() {
  constexpr int kFirstDescriptor = 3;
  const char* pid = getenv("LISTEN_PID");
  if (pid == nullptr || getenv("LISTEN_FDS") == nullptr || pid != std::to_string(getpid())) return {};
  fcntl(kFirstDescriptor, F_SETFL, O_NONBLOCK);
  return {kFirstDescriptor, "systemd's socket"};
}

void serve(std::uint32_t port) {
  File listener = inherited_listener();
  const File signals = catch_signals({SIGINT, SIGTERM, SIGHUP});
  raise_descriptor_limit();
  avoid_isolated_cpus();
  if (const int removed = remove_stale_instances()) {
    log::info(fmt::format("removed {} tracing instances that a dead tsync process left", removed));
  }
  if (!listener) listener = vsock::listen(port);
  EventLoop loop;
  Agent agent(loop, std::move(listener));
  const auto watch = loop.when_ready(signals, false, [&] { agent.shut_down(); });
  log::info("waiting for the host");
  loop.run();
}

}  // namespace
}  // namespace tsync

int main(int argc, char** argv) {
  CLI::App app(tsync::kDescription, "tsync-guest");
  std::uint32_t port = tsync::wire::kAgentPort;
  bool verbose = false;
  app.add_option("-p,--port", port, "The vsock port to listen on")->capture_default_str()->type_name("PORT");
  app.add_flag("-v,--verbose", verbose, "Log each step, with its time");
  app.set_version_flag("--version", std::string("tsync-guest ") + tsync::kRelease);
  app.footer(tsync::kFooter);
  try {
    app.parse(argc, argv);
    tsync::log::init("tsync-guest", verbose);
    tsync::serve(port);
    return 0;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  } catch (const std::exception& error) {
    tsync::log::error(error.what());
    return 1;
  }
}
