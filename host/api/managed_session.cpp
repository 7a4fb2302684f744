#include "host/api/managed_session.h"

#include <sys/mman.h>

#include <algorithm>
#include <filesystem>

#include "host/timeline/recording.h"

namespace tsync::api {
namespace {

thread_local bool in_callback = false;

Status public_status(const SessionStatus& status) {
  constexpr std::array kStates = {State::kConnecting, State::kConfigured,      State::kTracing,
                                  State::kEnded,      State::kConnectionError, State::kFailed};
  return {kStates[static_cast<std::size_t>(status.state)], status.message, status.incomplete,
          status.saves.size()};
}

}  // namespace

ManagedSession::ManagedSession(Handle handle, SessionConfig config, Callback callback, void* user)
    : flight_(config.flight.enabled) {
  if (config.output.empty()) {
    std::string folder = std::filesystem::absolute(std::filesystem::temp_directory_path() / "tsync-XXXXXX");
    if (mkdtemp(folder.data()) == nullptr) fail("cannot create {}: {}; set \"output\"", folder, errno_text());
    temporary_ = {nullptr, [folder](void*) {
                    std::error_code ignored;
                    std::filesystem::remove_all(folder, ignored);
                  }};
    config.output = folder + "/recording";
  }
  output_ = config.output = std::filesystem::absolute(config.output);  // the program may change its folder
  session_ = std::make_unique<Session>(std::move(config), [=, this](const SessionStatus& status) {
    const std::lock_guard lock(calling_);
    if (callback == nullptr || silenced_) return;
    in_callback = true;
    callback(handle, public_status(status), user);
    in_callback = false;
  });
}

ManagedSession::~ManagedSession() = default;

Status ManagedSession::status() const { return public_status(session_->status()); }

// Two callbacks that destroyed each other's sessions would wait for ever.
void ManagedSession::end_callbacks() {
  silenced_ = true;
  if (!in_callback) const std::lock_guard wait(calling_);
}

std::string ManagedSession::folder_of(std::size_t save) const {
  const SessionStatus status = session_->status();
  if (save > 0) return save <= status.saves.size() ? status.saves[save - 1].folder : "";
  return status.state == SessionStatus::State::kEnded && !flight_ ? output_ : "";
}

ManagedSession::Mapping ManagedSession::map_file(const File& file) {
  const std::size_t size = file.size();
  void* memory = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.descriptor(), 0);
  if (memory == MAP_FAILED) fail("cannot map {}: {}", file.name(), errno_text());
  return {{file.name(), {static_cast<const std::byte*>(memory), size}},
          {memory, [size](void* at) { munmap(at, size); }}};
}

std::vector<TraceFile> ManagedSession::map_files(std::size_t save) {
  const std::string folder = folder_of(save);
  if (folder.empty()) return {};
  const std::lock_guard lock(mapping_);
  if (!mappings_.contains(save)) {
    std::vector<Mapping> made;
    for (const InputFile& input : open_inputs({folder})) made.push_back(map_file(input.file));
    std::stable_partition(made.begin(), made.end(),
                          [](auto& each) { return base_name(each.file.path) == "trace.dat"; });
    mappings_[save] = std::move(made);
  }
  std::vector<TraceFile> files;
  for (const Mapping& mapping : mappings_[save]) files.push_back(mapping.file);
  return files;
}

}  // namespace tsync::api
