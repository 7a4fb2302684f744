#include <arpa/inet.h>
#include <civetweb.h>

#include <array>

#include "common/base/error.h"
#include "common/base/text.h"
#include "host/watch/metrics.h"

namespace tsync {

std::string parse_listen_address(std::string_view typed) {
  const std::string_view text = trim(typed);
  const std::size_t colon = text.rfind(':');
  const auto port = parse_integer<std::uint16_t>(text.substr(colon + 1));
  std::string address(colon == std::string_view::npos ? "" : text.substr(0, colon));
  if (address.empty() || address == "localhost") address = "127.0.0.1";
  if (address == "*") address = "0.0.0.0";
  in6_addr parsed{};
  const bool is_sound = address.starts_with('[') && address.ends_with(']')
                            ? inet_pton(AF_INET6, address.substr(1, address.size() - 2).c_str(), &parsed) == 1
                            : inet_pton(AF_INET, address.c_str(), &parsed) == 1;
  if (!is_sound || port.value_or(0) == 0)
    fail<UsageError>(
        "cannot listen on '{}'; write PORT for loopback, or ADDRESS:PORT, as in 10.0.0.5:9824 or [::]:9824",
        text);
  return fmt::format("{}:{}", address, port.value_or(0));
}

MetricsServer::MetricsServer(const std::string& address, std::function<std::string()> text)
    : text_(std::move(text)) {
  mg_callbacks callbacks{};
  callbacks.begin_request = [](mg_connection* connection) {
    constexpr int kOk = 200;
    constexpr int kNotFound = 404;
    const mg_request_info& request = *mg_get_request_info(connection);
    if (request.local_uri == nullptr || request.local_uri != std::string_view("/metrics") ||
        request.request_method != std::string_view("GET")) {
      mg_send_http_error(connection, kNotFound, "%s", "There is only GET /metrics");
      return kNotFound;
    }
    const std::string body = static_cast<const MetricsServer*>(request.user_data)->text_();
    mg_send_http_ok(connection, "text/plain; version=0.0.4; charset=utf-8",
                    static_cast<long long>(body.size()));
    mg_write(connection, body.data(), body.size());
    return kOk;
  };
  std::array<const char*, 7> options = {"listening_ports",    address.c_str(), "num_threads", "4",
                                        "request_timeout_ms", "5000",          nullptr};
  server_ = mg_start(&callbacks, this, options.data());
  if (server_ == nullptr)
    fail("cannot listen on {}; choose a port that is free, on an address that this host has", address);
}

MetricsServer::~MetricsServer() { mg_stop(server_); }

}  // namespace tsync
