#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tsync/trace.h"

// Recording. Every call is safe from any thread, and none waits for a guest or for tracing.
namespace tsync::api {

using Handle = std::uint64_t;  // never used again
inline constexpr Handle kNoHandle = 0;

enum class State {
  kNotFound,
  kConnecting,
  kConfigured,  // with deferred_start only: connected, buffers allocated, clocks synced
  kTracing,
  kEnded,  // this and the next two are final
  kConnectionError,
  kFailed,
};

struct Status {
  State state = State::kNotFound;
  std::string message;      // the error; or, once ended, why it ended by itself
  bool incomplete = false;  // a guest was lost, or the disk filled
  std::size_t saves = 0;    // that a flight recorder has finished
};

// Called on a thread of the session's after each change of state and each save, perhaps before
// Create returns. It may call anything here, must not throw, and holds the session up while it runs.
using Callback = void (*)(Handle handle, const Status& status, void* user);

struct Created {
  Handle handle = kNoHandle;
  std::string error;  // why there is no handle
};

// Without "output" in the configuration, the files go to a temporary folder that Destroy removes.
TSYNC_API Created Create(std::string_view json, Callback callback = nullptr, void* user = nullptr);

// In a state that does not allow them, these only log.
TSYNC_API void StartTracing(Handle handle);
TSYNC_API void Save(Handle handle);  // trips a flight recorder
TSYNC_API void Stop(Handle handle);

TSYNC_API Status PollState(Handle handle);

struct TraceFile {
  std::string path;
  std::span<const std::byte> bytes;  // mapped until Destroy
};

// The .dat files, the host's first, of the ended session or of a save, counted from 1.
// Nothing before they are finished. Both throw Error if the files have since been removed.
TSYNC_API std::vector<TraceFile> ReadTrace(Handle handle, std::size_t save = 0);
TSYNC_API std::optional<Trace> OpenTrace(Handle handle, std::size_t save = 0);  // outlives Destroy

// Stops the session, which finishes its files and clears up in the background; a normal exit waits
// for that. No callback begins afterwards. Outside a callback, it waits for one that is running.
TSYNC_API void Destroy(Handle handle);

}  // namespace tsync::api
