#include "host/watch/close_look.h"

#include <filesystem>

#include "common/base/log.h"
#include "host/session/kernel.h"

namespace tsync {

CloseLook::CloseLook(Kernel& kernel, const WatchSettings& settings, const Vm& vm, bool asks_agent,
                     std::string folder)
    : kernel_(kernel), vm_(vm.name), folder_(std::move(folder)), began_(kernel.steady_ns()) {
  constexpr std::uint64_t kAllBuffersKb = 256 << 10;
  const SessionConfig config{
      .output = folder_,
      .host = {.buffer_kb = std::clamp<std::uint64_t>(kAllBuffersKb / possible_cpus().size(), 1408, 8192)},
      .guests = {{.address = vm.name, .pid = vm.pid}},
      .no_agent = !asks_agent || settings.no_agent,
      .timeout_ns = 3 * kNsPerSecond,
      .max_bytes =
          static_cast<std::int64_t>(std::clamp<std::uint64_t>(settings.limits.bytes / 4, 32 << 20, 512 << 20)),
      .port = settings.port,
      .flight = {.enabled = true, .post_trigger_ns = 1500 * kNsPerMs, .saves = 0}};
  const auto changed = [this](const SessionStatus& status) {
    if (status.state == SessionStatus::State::kTracing)
      tracing_since_ = std::min<std::int64_t>(tracing_since_, kernel_.steady_ns());
    if (status.state > SessionStatus::State::kEnded && !status.stopping)
      log::warn(fmt::format("cannot look closely at {}: {}", vm_, status.message));
  };
  session_.emplace(config, changed, kernel);
}

CloseLook::~CloseLook() {
  session_.reset();
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::optional<std::size_t> CloseLook::save(const Trip& trip) {
  constexpr std::int64_t kWorthSeeing = 500 * kNsPerMs;
  const std::int64_t since = tracing_since_;
  const SessionStatus status = session_->status();
  if (status.state != SessionStatus::State::kTracing || status.stopping ||
      (trip.since < since && !(trip.goes_on && kernel_.steady_ns() - kWorthSeeing >= since)))
    return std::nullopt;
  ++asked_;
  session_->save(trip.text);
  return status.saves.size();
}

std::vector<std::string> CloseLook::await_folders(std::size_t earlier) const {
  constexpr std::int64_t kPatience = 60 * kNsPerSecond;
  const std::size_t asked = asked_;
  const std::int64_t end = steady_ns() + kPatience;
  SessionStatus status;
  while ((status = session_->status()).saves_asked < asked && !status.over() && steady_ns() < end)
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  std::vector<std::string> folders;
  for (std::size_t i = earlier; i < status.saves.size(); ++i) folders.push_back(status.saves[i].folder);
  return folders;
}

}  // namespace tsync
