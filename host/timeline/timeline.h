#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "host/timeline/selection.h"
#include "host/timeline/stream_cursor.h"

namespace tsync {

// Events in order, and the memory that they point into. It may go to another thread.
struct Batch {
  std::vector<Event> events;
  std::vector<std::shared_ptr<const Block>> blocks;
  std::deque<std::string> masked;
};

// A streaming merge of every CPU of every machine, by host time. Ties go to the earlier machine and
// then the lower CPU, and the order on one CPU never changes.
class Timeline {
 public:
  explicit Timeline(const Recording& recording, const Selection& selection = {});
  explicit Timeline(std::vector<Stream> streams, const Selection& selection = {});

  // False at the end.
  bool next(Batch& batch);

  template <class Visit>
  void for_each(Visit&& visit) {
    for (Batch batch; next(batch);) {
      for (const Event& event : batch.events) visit(event);
    }
  }

  // Merges on another thread meanwhile, so `take` must look no format up.
  void read_ahead(const std::function<void(const Batch&)>& take);

  Workers& workers() { return workers_; }
  // Before any reading, the streams whose start is lost; after all of it, those whose end is.
  std::vector<const Stream*> streams_at_gaps() const;
  // Before any reading: the time of the first entry.
  std::optional<HostTime> first_time() const;

 private:
  struct Head {
    HostTime ts;
    std::uint32_t index;
    StreamCursor* cursor;

    bool before(const Head& other) const { return ts < other.ts || (ts == other.ts && index < other.index); }
  };

  void replace_top(Head moving);

  Workers workers_;
  std::deque<StreamCursor> cursors_;
  std::vector<Head> heap_;
  HostTime to_;
  Veil veil_;
  EventFilter filter_;
};

// The times of the recording's first and last events, found without reading what lies between.
TimeSpan span_of(const Recording& recording);
TimeSpan span_of(const MachineFile& file);
// The file's span or, if its trace was cut off, the part in which no CPU is missing any event.
TimeSpan whole_span_of(const MachineFile& file);

}  // namespace tsync
