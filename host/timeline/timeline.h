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
};

// A streaming merge of every CPU of every machine, by host time. Ties go to the earlier machine and
// then the lower CPU, and the order on one CPU never changes.
class Timeline {
 public:
  explicit Timeline(const Recording& recording, const Selection& selection = {});

  // False at the end.
  bool next(Batch& batch);

  template <class Visit>
  void for_each(Visit&& visit) {
    for (Batch batch; next(batch);) {
      for (const Event& event : batch.events) visit(event);
    }
  }

  Workers& workers() { return workers_; }
  std::size_t stream_count() const { return cursors_.size(); }
  // Before any reading: the streams whose first entry is missed_events.
  std::vector<const Stream*> streams_that_start_lost() const;
  // Before any reading: the time of the first entry.
  std::optional<std::int64_t> first_time() const;

 private:
  struct Head {
    std::int64_t ts;
    std::uint32_t index;
    StreamCursor* cursor;

    bool before(const Head& other) const { return ts < other.ts || (ts == other.ts && index < other.index); }
  };

  void sink_top();

  Workers workers_;
  std::deque<StreamCursor> cursors_;
  std::vector<Head> heap_;
  std::int64_t to_;
  EventFilter filter_;
};

// The times of the recording's first and last events, found without reading what lies between.
struct TimeSpan {
  std::int64_t first = 0;
  std::int64_t last = 0;
};
TimeSpan span_of(const Recording& recording);
TimeSpan span_of(const Recording& recording, const Machine& machine);
// The time of the machine's last event or, if its trace was cut off, up to which no CPU is missing any.
std::int64_t whole_until(const Recording& recording, const Machine& machine);

// Our files hold the formats of the chosen events alone. trace-cmd's hold all, so there it looks for one.
bool was_recorded(const Recording& recording, const Machine& machine, std::string_view event);

}  // namespace tsync
