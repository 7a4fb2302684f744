#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "common/base/file.h"
#include "host/session/session.h"
#include "tsync/session.h"

namespace tsync::api {

// What a handle stands for: a session, its callback, its mapped files, and perhaps a temporary folder.
class ManagedSession {
 public:
  ManagedSession(Handle handle, SessionConfig config, Callback callback, void* user);
  ManagedSession(const ManagedSession&) = delete;
  // Waits for the session, so it must not run on the session's own thread.
  ~ManagedSession();

  Session& session() { return *session_; }
  Status status() const;

  // Empty before the files are finished.
  std::string folder_of(std::size_t save) const;
  std::vector<TraceFile> map_files(std::size_t save);

  void end_callbacks();

 private:
  struct Mapping {
    TraceFile file;
    std::shared_ptr<void> memory;
  };

  static Mapping map_file(const File& file);

  std::string output_;
  std::shared_ptr<void> temporary_;  // removes the folder
  bool flight_;
  std::atomic<bool> silenced_ = false;
  std::mutex calling_;
  std::mutex mapping_;
  std::map<std::size_t, std::vector<Mapping>> mappings_;
  std::unique_ptr<Session> session_;
};

}  // namespace tsync::api
