#include "host/watch/service.h"

#include <poll.h>

#include <csignal>

#include "common/base/log.h"
#include "common/base/process.h"
#include "host/watch/hook.h"
#include "host/watch/metrics.h"
#include "host/watch/watcher.h"

namespace tsync {

void run_watch(Kernel& kernel, const WatchOptions& options) {
  kernel.require_access();
  const File signals = catch_signals({SIGINT, SIGTERM, SIGHUP});
  prepare_to_watch();

  Hook hook(options.hook);
  Watcher watcher(kernel, options.settings, [&](const Incident& incident) {
    try {
      standard_output().write(incident.json_line() + "\n");
    } catch (const Error& error) {  // the incident is safe, and the next matters more
      log::warn(error.what());
    }
    hook.run(incident.folder);
  });
  std::mutex stepping;
  std::optional<MetricsServer> server;
  const auto text = [&] {
    std::vector<VmStatus> copies;
    std::unique_lock lock(stepping);
    for (const VmStatus* status : watcher.vms()) copies.push_back(*status);
    const WatchHealth health = watcher.health();
    lock.unlock();
    return metrics_text(copies, health, hook.failures());
  };
  if (!options.listen.empty()) server.emplace(options.listen, text);

  for (bool has_told = false;;) {
    pollfd ending{signals.descriptor(), POLLIN, 0};
    if (poll(&ending, 1,
             static_cast<int>(std::max<std::int64_t>(watcher.next_step() - kernel.steady_ns(), 0) / kNsPerMs +
                              1)) > 0)
      break;
    const std::lock_guard lock(stepping);
    watcher.step();
    if (has_told || !(has_told = !watcher.is_busy())) continue;
    const std::size_t count = watcher.vms().size();
    log::info(fmt::format("watching {} VM{}; incidents go to {}{}", count, count == 1 ? "" : "s",
                          options.settings.folder,
                          server ? fmt::format(", and metrics are at http://{}/metrics", options.listen) : ""));
  }
  server.reset();
  watcher.finish();
}

}  // namespace tsync
