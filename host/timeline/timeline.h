#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <future>
#include <memory>
#include <vector>

#include "host/timeline/selection.h"
#include "host/timeline/slicer.h"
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

  Timeline(const Timeline&) = delete;
  ~Timeline();

  // Told, on this thread alone, how far each timeline has come in which range, and of its end with no time.
  using Progress = std::function<void(std::optional<HostTime> reached, TimeSpan range)>;
  static void report_progress_to(Progress progress);

  // False at the end.
  bool next(Batch& batch);

  template <class Visit>
  void for_each(Visit&& visit) {
    for (Batch batch; next(batch);) {
      for (const Event& event : batch.events) visit(event);
    }
  }

  Workers& workers() { return workers_; }
  // Before any reading, the streams whose start is lost; after all of it, those whose end is.
  std::vector<const Stream*> streams_at_gaps() const;
  // Before any reading: the time of the first entry.
  std::optional<HostTime> first_time() const { return first_time_; }

 private:
  // What the workers know of one file's formats, which only the reading thread may parse.
  using Formats = std::array<std::atomic<const EventFormat*>, 4096>;
  struct Merging {
    Batch batch;
    std::future<bool> has_all_formats;
  };

  bool merge(const Slice& slice, Batch& batch) const;
  void order_merges();
  void look_formats_up(Batch& batch);

  Workers workers_;
  std::deque<StreamCursor> cursors_;
  std::vector<std::unique_ptr<Formats>> formats_;  // by file
  TimeSpan range_;
  std::optional<HostTime> first_time_;
  std::optional<Slicer> slicer_;
  std::deque<Merging> merging_;
  std::vector<Batch> spare_;
  Veil veil_;
  EventFilter filter_;
};

// The times of the recording's first and last events, found without reading what lies between.
TimeSpan span_of(const Recording& recording);
TimeSpan span_of(const MachineFile& file);
// The file's span or, if its trace was cut off, the part in which no CPU is missing any event.
TimeSpan whole_span_of(const MachineFile& file);

}  // namespace tsync
