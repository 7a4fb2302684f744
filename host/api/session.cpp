#include <unistd.h>

#include <condition_variable>
#include <cstdlib>
#include <thread>

#include "common/base/log.h"
#include "host/api/managed_session.h"
#include "host/api/trace_data.h"
#include "host/session/settings.h"

namespace tsync::api {
namespace {

// The handles. It is never destroyed, since threads may call in while the program exits.
class Registry {
 public:
  static Registry& get() {
    static Registry* const registry = [] {
      std::atexit([] { get().drain(); });
      return new Registry;
    }();
    return *registry;
  }

  Handle add(SessionConfig config, Callback callback, void* user) {
    const std::lock_guard lock(mutex_);  // a callback that comes at once then finds its handle
    const Handle handle = ++last_handle_;
    auto session = std::make_unique<ManagedSession>(handle, std::move(config), callback, user);
    sessions_[handle] = {session.release(), [this](ManagedSession* done) { reap(done); }};
    ++alive_;
    return handle;
  }

  std::shared_ptr<ManagedSession> find(Handle handle) {
    const std::lock_guard lock(mutex_);
    const auto found = sessions_.find(handle);
    return found == sessions_.end() ? nullptr : found->second;
  }

  void remove(Handle handle) {
    const auto session = find(handle);
    if (!session) return;
    session->end_callbacks();
    session->session().stop();
    const std::lock_guard lock(mutex_);
    sessions_.erase(handle);
  }

 private:
  // Whoever lets go of a session last must not wait for it, and may even be its own thread.
  void reap(ManagedSession* session) {
    std::thread([this, session] {
      delete session;
      const std::lock_guard lock(mutex_);
      --alive_;
      reaped_.notify_all();
    }).detach();
  }

  // With a limit, as a callback that calls exit() holds its own session up.
  void drain() {
    constexpr std::chrono::minutes kPatience(2);
    if (getpid() != owner_) return;  // a forked child has none of the threads
    std::unique_lock lock(mutex_);
    while (!sessions_.empty()) {
      const Handle handle = sessions_.begin()->first;
      lock.unlock();
      remove(handle);
      lock.lock();
    }
    reaped_.wait_for(lock, kPatience, [this] { return alive_ == 0; });
  }

  const pid_t owner_ = getpid();
  std::mutex mutex_;
  std::condition_variable reaped_;
  std::map<Handle, std::shared_ptr<ManagedSession>> sessions_;
  Handle last_handle_ = kNoHandle;
  std::size_t alive_ = 0;
};

void with_session(Handle handle, const std::function<void(Session&)>& act) {
  const auto found = Registry::get().find(handle);
  found ? act(found->session()) : log::warn(fmt::format("there is no session {}", handle));
}

}  // namespace

Created Create(std::string_view json, Callback callback, void* user) {
  try {
    ConfigDraft draft;
    apply_json(json, draft);
    if (draft.config.takes_no_vm()) fail(R"(it names no VM; add "guests": ["NAME"], or "all": true)");
    return {Registry::get().add(draft.config, callback, user)};
  } catch (const std::exception& error) {
    return {kNoHandle, fmt::format("the configuration cannot be used: {}", error.what())};
  }
}

void StartTracing(Handle handle) { with_session(handle, &Session::start_tracing); }

void Save(Handle handle) {
  with_session(handle, [](Session& session) { session.save("a call to Save"); });
}

void Stop(Handle handle) { with_session(handle, &Session::stop); }

Status PollState(Handle handle) {
  const auto found = Registry::get().find(handle);
  return found ? found->status() : Status{};
}

std::vector<TraceFile> ReadTrace(Handle handle, std::size_t save) {
  const auto found = Registry::get().find(handle);
  return found ? publicly([&] { return found->map_files(save); }) : std::vector<TraceFile>();
}

std::optional<Trace> OpenTrace(Handle handle, std::size_t save) {
  const auto found = Registry::get().find(handle);
  const std::string folder = found ? found->folder_of(save) : "";
  return folder.empty() ? std::nullopt : std::optional(Trace({folder}));
}

void Destroy(Handle handle) { Registry::get().remove(handle); }

}  // namespace tsync::api
