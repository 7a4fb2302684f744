#include "host/timeline/timeline.h"

#include <algorithm>

#include "common/base/units.h"

namespace tsync {
namespace {

constexpr std::size_t kBatchEvents = 4096;
constexpr std::size_t kBatchBlocks = 16;  // a batch of rare events must not keep the whole file

std::vector<Stream> selected_streams(const Recording& recording, const Selection& selection) {
  std::vector<Stream> streams;
  for (const auto& file : recording.files()) {
    for (const Stream& stream : streams_of(*file, selection.any_clock)) {
      if (selection.selects(stream)) streams.push_back(stream);
    }
  }
  return streams;
}

HostTime last_time_of(const Stream& stream) {
  HostTime last = HostTime::min();
  PageReader reader(stream.file->trace(), *stream.buffer, *stream.extent);
  reader.skip_while([](std::int64_t) { return true; });
  for (std::string pages; reader.append_to(pages); pages.clear()) {
    for_each_record(pages, stream.buffer->layout, [&](const RawRecord& record) {
      last = std::max(last, stream.timebase->time_of(stream.cpu, record.stamp));
    });
  }
  return last;
}

}  // namespace

Timeline::Timeline(const Recording& recording, const Selection& selection)
    : Timeline(selected_streams(recording, selection), selection) {
  veil_ = selection.veil(recording);
}

Timeline::Timeline(std::vector<Stream> streams, const Selection& selection)
    : workers_(Workers::useful_count()), to_(selection.range.last), filter_(selection) {
  for (Stream& stream : streams) {
    stream.index = static_cast<std::uint32_t>(cursors_.size());
    StreamCursor& cursor =
        cursors_.emplace_back(stream, workers_, block_bytes_for(streams.size()), selection.range.first);
    if (!cursor.done() && cursor.head().ts <= to_) heap_.push_back({cursor.head().ts, stream.index, &cursor});
  }
  std::sort(heap_.begin(), heap_.end(), [](auto& a, auto& b) { return a.before(b); });  // and so a heap
}

inline void Timeline::replace_top(Head moving) {
  std::size_t at = 0;
  for (std::size_t child = 1; child < heap_.size(); child = 2 * at + 1) {
    if (child + 1 < heap_.size() && heap_[child + 1].before(heap_[child])) ++child;
    if (moving.before(heap_[child])) break;
    heap_[at] = heap_[child];
    at = child;
  }
  heap_[at] = moving;
}

bool Timeline::next(Batch& batch) {
  batch.events.clear();
  batch.events.reserve(kBatchEvents);
  batch.blocks.clear();
  batch.masked.clear();
  const bool filtering = filter_.needed();
  while (!heap_.empty() && batch.events.size() < kBatchEvents) {
    StreamCursor& cursor = *heap_[0].cursor;
    const Block::Entry& entry = cursor.head();
    const Stream& stream = cursor.stream();
    Catalog& catalog = stream.file->catalog();
    const char* data = cursor.block()->bytes.data() + entry.offset;
    const EventFormat& format =
        entry.missed ? catalog.missed() : catalog.by_id(load<std::uint16_t>(data, stream.big_endian));
    Event& event = batch.events.emplace_back(Event{entry.ts, entry.stamp, data, &stream, &format, entry.size});

    const bool block_ends = cursor.at_last_of_block();
    if (block_ends) batch.blocks.push_back(cursor.block());
    cursor.advance();
    event.gap_follows = cursor.at_gap();
    if (filtering && !filter_.passes(event)) batch.events.pop_back();

    if (cursor.done() || cursor.head().ts > to_) {
      if (!cursor.done()) batch.blocks.push_back(cursor.block());
      const Head last = heap_.back();
      heap_.pop_back();
      if (!heap_.empty()) replace_top(last);
    } else {
      replace_top({cursor.head().ts, stream.index, &cursor});
    }
    if (block_ends && batch.events.empty()) batch.blocks.clear();
    if (block_ends && batch.blocks.size() >= kBatchBlocks) break;
  }
  for (const Head& head : heap_) batch.blocks.push_back(head.cursor->block());
  if (veil_.hides_any()) {
    for (Event& event : batch.events) veil_.mask(event, batch.masked);
  }
  return !batch.events.empty();
}

void Timeline::read_ahead(const std::function<void(const Batch&)>& take) {
  std::array<Batch, 8> batches;
  std::array<std::future<bool>, batches.size()> merged;
  bool more = true;   // and false after an exception
  Workers merger(1);  // not one of those for which it waits
  const auto order = [&](std::size_t slot) {
    merged[slot] = merger.run([&, slot] { return std::exchange(more, false) && (more = next(batches[slot])); });
  };
  for (std::size_t slot = 0; slot < batches.size(); ++slot) order(slot);
  for (std::size_t slot = 0; merged[slot].get(); slot = (slot + 1) % batches.size()) {
    take(batches[slot]);
    order(slot);
  }
}

std::vector<const Stream*> Timeline::streams_at_gaps() const {
  std::vector<const Stream*> streams;
  for (const StreamCursor& cursor : cursors_) {
    if (cursor.at_gap()) streams.push_back(&cursor.stream());
  }
  return streams;
}

std::optional<HostTime> Timeline::first_time() const {
  return heap_.empty() ? std::nullopt : std::optional(heap_[0].ts);
}

TimeSpan span_of(const MachineFile& file) {
  TimeSpan span{.first = Timeline(streams_of(file)).first_time().value_or(HostTime{})};
  span.last = span.first;
  for (const Stream& stream : streams_of(file)) span.last = std::max(span.last, last_time_of(stream));
  return span;
}

TimeSpan whole_span_of(const MachineFile& file) {
  const TimeSpan span = span_of(file);
  if (file.annex().incomplete.empty() && !file.trace().cut_short()) return span;
  HostTime whole = span.last;
  for (const Stream& stream : streams_of(file)) whole = std::min(whole, last_time_of(stream));
  // The recorder empties every CPU's buffer more often than this, so an older end is just an idle CPU.
  const auto flushed = file.timebase().unit().of(std::chrono::milliseconds(500));
  if (!file.trace().cut_short() && flushed) whole = std::max(whole, span.last - *flushed);
  return {span.first, std::max(whole, span.first)};
}

TimeSpan span_of(const Recording& recording) {
  TimeSpan span{.first = Timeline(recording).first_time().value_or(HostTime{})};
  span.last = span.first;
  for (const auto& file : recording.files()) span.last = std::max(span.last, span_of(*file).last);
  return span;
}

}  // namespace tsync
