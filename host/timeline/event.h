#pragma once

#include "host/timeline/machine.h"

namespace tsync {

// One CPU of one buffer of one file.
struct Stream {
  const MachineFile* file = nullptr;
  const TraceBuffer* buffer = nullptr;
  const CpuExtent* extent = nullptr;
  const Timebase* timebase = nullptr;
  CpuId cpu{};
  std::uint32_t index = 0;  // within its timeline
  bool big_endian = false;
  bool of_guest = false;

  bool shares_timeline() const { return timebase == &file->timebase(); }
};

// A record, or a missed_events entry. It points into memory that its Batch keeps.
struct Event {
  HostTime ts;
  std::int64_t stamp = 0;  // as recorded, on its own machine's clock
  const char* data = nullptr;
  const Stream* stream = nullptr;
  const EventFormat* format = nullptr;
  std::uint32_t size = 0;
  bool gap_follows = false;  // this stream's next entry is missed_events, or the rest of it is lost
  bool missed = false;

  std::string_view payload() const { return {data, size}; }
  const MachineFile& file() const { return *stream->file; }
  const Machine& machine() const { return file().machine(); }
  bool of_guest() const { return stream->of_guest; }
  CpuId cpu() const { return stream->cpu; }
  Pid pid() const { return Pid{load<std::int32_t>(data + 4, stream->big_endian)}; }
  std::string_view comm() const { return file().task_name(pid()); }
  bool is_missed() const { return missed; }
  // Then the pid is a bystander's.
  bool in_interrupt() const { return (data[2] & 0x18) != 0; }

  // The bound of the guest-to-host map at this event: 0 on the host, none where it is not known.
  std::optional<HostDuration> error() const {
    return of_guest() ? stream->timebase->error_of(cpu(), stamp) : HostDuration{};
  }
};

}  // namespace tsync
