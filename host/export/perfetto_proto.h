#pragma once

#include <protozero/basic_pbf_writer.hpp>

#include "common/base/text.h"
#include "common/clock/time.h"
#include "host/format/text_buffer.h"

template <>
struct protozero::buffer_customization<tsync::TextBuffer> {
  using Buffer = tsync::TextBuffer;

  static std::size_t size(const Buffer* buffer) { return buffer->size(); }
  static void append(Buffer* buffer, const char* data, std::size_t count) { buffer->put({data, count}); }
  static void append_zeros(Buffer* buffer, std::size_t count) { buffer->fill(0, count); }
  static void resize(Buffer* buffer, std::size_t size) { buffer->truncate(size); }
  static void reserve_additional(Buffer*, std::size_t) {}
  static void push_back(Buffer* buffer, char c) { buffer->put(c); }
  static char* at_pos(Buffer* buffer, std::size_t position) { return buffer->data() + position; }

  static void erase_range(Buffer* buffer, std::size_t from, std::size_t to) {
    std::memmove(buffer->data() + from, buffer->data() + to, buffer->size() - to);
    buffer->truncate(buffer->size() - (to - from));
  }
};

// The parts of Perfetto's trace.proto that more than one writer uses.
namespace tsync::perfetto {

using Writer = protozero::basic_pbf_writer<TextBuffer>;

enum PacketField : std::uint32_t {
  kFtraceEvents = 1,
  kProcessTree = 2,
  kClockSnapshot = 6,
  kTimestamp = 8,
  kSequenceId = 10,
  kTrackEvent = 11,
  kInternedData = 12,
  kSequenceFlags = 13,
  kSystemInfo = 45,
  kTrackDescriptor = 60,
  kPerfSample = 66,
  kMachineId = 98,
  kRemoteClockSync = 107,
};

enum SequenceFlag : std::uint32_t { kResetsInterning = 1, kUsesInterning = 2 };
enum TrackEventField : std::uint32_t {
  kEventType = 9,
  kEventNameId = 10,
  kEventTrack = 11,
  kEventName = 23,
  kCounterValue = 30,
  kFlowIds = 47,
  kTerminatingFlowIds = 48
};
enum TrackEventType : std::uint32_t { kBegin = 1, kEnd = 2, kInstant = 3, kCounter = 4 };

// Whose packet it is. Each sequence has interning tables of its own.
struct Origin {
  std::uint32_t machine;  // 0 is the host
  std::uint32_t sequence;
};

// Complete once it is destroyed.
class Packet : private Writer {
 public:
  Packet(TextBuffer& out, Origin origin) : Writer(out), body_(*this, 1) {
    body_.add_uint32(kSequenceId, origin.sequence);
    if (origin.machine != 0) body_.add_uint32(kMachineId, origin.machine);
  }

  Writer& body() { return body_; }

 private:
  Writer body_;
};

inline void add_text(Writer& message, std::uint32_t field, std::string_view text) {
  is_plain(text) ? message.add_string(field, text.data(), text.size())
                 : message.add_string(field, printable(text));
}

struct Track {
  std::uint64_t id;
  std::string name;
  std::uint64_t parent = 0;
  std::int32_t rank = 0;
  bool is_counter = false;
};

inline void describe_track(TextBuffer& out, Origin origin, const Track& track) {
  enum : std::uint32_t {
    kUuid = 1,
    kName = 2,
    kParent = 5,
    kCounterKind = 8,
    kChildOrdering = 11,
    kRank = 12,
    kByRank = 3
  };
  Packet packet(out, origin);
  Writer descriptor(packet.body(), kTrackDescriptor);
  descriptor.add_uint64(kUuid, track.id);
  add_text(descriptor, kName, track.name);
  descriptor.add_uint32(kChildOrdering, kByRank);
  if (track.is_counter) descriptor.add_string(kCounterKind, "");
  if (track.parent == 0) return;
  descriptor.add_uint64(kParent, track.parent);
  descriptor.add_int32(kRank, track.rank);
}

// `fill` adds to the TrackEvent.
template <class Fill>
void write_track_event(TextBuffer& out, Origin origin, HostTime time, std::uint64_t track, TrackEventType type,
                       Fill fill) {
  Packet packet(out, origin);
  packet.body().add_int64(kTimestamp, time.count);
  packet.body().add_uint32(kSequenceFlags, kUsesInterning);
  Writer event(packet.body(), kTrackEvent);
  event.add_uint32(kEventType, type);
  event.add_uint64(kEventTrack, track);
  fill(event);
}

inline void reset_interning(TextBuffer& out, Origin origin) {
  Packet(out, origin).body().add_uint32(kSequenceFlags, kResetsInterning);
}

// Adds an entry to one of InternedData's tables. `fill` adds all but its id.
template <class Fill>
void intern(TextBuffer& out, Origin origin, std::uint32_t table, std::uint64_t id, Fill fill) {
  Packet packet(out, origin);
  packet.body().add_uint32(kSequenceFlags, kUsesInterning);
  Writer data(packet.body(), kInternedData);
  Writer entry(data, table);
  entry.add_uint64(1, id);
  fill(entry);
}

inline void intern_text(TextBuffer& out, Origin origin, std::uint32_t table, std::uint64_t id,
                        std::string_view text) {
  intern(out, origin, table, id, [&](Writer& entry) { add_text(entry, 2, text); });
}

}  // namespace tsync::perfetto
