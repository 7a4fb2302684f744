#pragma once

#include <functional>
#include <memory>
#include <string>

#include "host/watch/status.h"

struct mg_context;

namespace tsync {

// In Prometheus's text format.
std::string metrics_text(const std::vector<VmStatus>& vms, const WatchHealth& health,
                         std::uint64_t hook_failures);

// "PORT" and ":PORT" are on loopback; only "ADDRESS:PORT" and "*:PORT" say otherwise. Throws UsageError.
std::string parse_listen_address(std::string_view typed);

// Serves /metrics, and nothing else.
class MetricsServer {
 public:
  // `text` is called from the server's threads.
  MetricsServer(const std::string& address, std::function<std::string()> text);
  MetricsServer(const MetricsServer&) = delete;
  ~MetricsServer();

 private:
  std::function<std::string()> text_;
  mg_context* server_ = nullptr;
};

}  // namespace tsync
