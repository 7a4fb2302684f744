#include "host/session/session.h"

#include <mutex>

#include "host/session/recorder.h"

namespace tsync {

struct Session::Parts {
  EventLoop loop;
  std::unique_ptr<Recorder> recorder;
  mutable std::mutex mutex;
  SessionStatus status;
};

Session::Session(SessionConfig config, std::function<void(const SessionStatus&)> changed, Kernel& kernel)
    : parts_(std::make_unique<Parts>()) {
  config.validate();
  auto publish = [&parts = *parts_, changed = std::move(changed)](const SessionStatus& status) {
    std::unique_lock lock(parts.mutex);
    const bool is_news = parts.status.state != status.state || parts.status.saves.size() != status.saves.size();
    parts.status = status;
    lock.unlock();
    if (is_news) changed(status);
    if (status.over()) parts.loop.stop();
  };
  parts_->recorder = std::make_unique<Recorder>(parts_->loop, kernel, std::move(config), std::move(publish));
  thread_ = std::thread([this] {
    avoid_isolated_cpus();
    parts_->loop.run();
  });
}

Session::~Session() {
  stop();
  thread_.join();
}

void Session::start_tracing() {
  parts_->loop.post([this] { parts_->recorder->start_tracing(); });
}

void Session::save(const std::string& cause) {
  parts_->loop.post([this, cause] { parts_->recorder->save(cause); });
}

void Session::stop() {
  parts_->loop.post([this] { parts_->recorder->stop(); });
}

void Session::abandon_guests() {
  parts_->loop.post([this] { parts_->recorder->abandon_guests(); });
}

SessionStatus Session::status() const {
  const std::lock_guard lock(parts_->mutex);
  return parts_->status;
}

}  // namespace tsync
