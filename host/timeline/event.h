#pragma once

#include "host/timeline/machine.h"

namespace tsync {

// One CPU of one buffer of one machine.
struct Stream {
  const Machine* machine = nullptr;
  const TraceBuffer* buffer = nullptr;
  const CpuExtent* extent = nullptr;
  std::uint32_t cpu = 0;
  std::uint32_t index = 0;  // within its timeline
  bool big_endian = false;
};

// A record, or a missed_events entry. It points into memory that its Batch keeps.
struct Event {
  std::int64_t ts = 0;     // on the host's clock
  std::int64_t stamp = 0;  // as recorded
  const char* data = nullptr;
  const Stream* stream = nullptr;
  const EventFormat* format = nullptr;
  std::uint32_t size = 0;
  bool gap_follows = false;  // this stream's next entry is missed_events

  std::string_view payload() const { return {data, size}; }
  const Machine& machine() const { return *stream->machine; }
  std::uint32_t cpu() const { return stream->cpu; }
  std::int32_t pid() const { return load<std::int32_t>(data + 4, stream->big_endian); }
  std::string_view comm() const { return machine().task_name(pid()); }
  bool is_missed() const { return format->kind == EventFormat::Kind::kMissed; }
  // The bound of the guest-to-host map at this event: 0 on the host, none where it is not known.
  std::optional<std::int64_t> error() const { return machine().error_of(cpu(), stamp); }
};

}  // namespace tsync
