#include "host/timeline/timeline.h"

#include <algorithm>

#include "common/base/units.h"

namespace tsync {
namespace {

constexpr std::size_t kBatchEvents = 4096;
constexpr std::size_t kBatchBlocks = 16;  // a batch of rare events must not keep the whole file

std::int64_t last_time_of(const Stream& stream) {
  std::int64_t last = INT64_MIN;
  PageReader reader(stream.machine->file(), *stream.buffer, *stream.extent);
  reader.skip_while([](std::int64_t) { return true; });
  for (std::string pages; reader.append_to(pages); pages.clear()) {
    for_each_record(pages, stream.buffer->layout, [&](const RawRecord& record) {
      last = std::max(last, stream.machine->time_of(stream.cpu, record.stamp));
    });
  }
  return last;
}

}  // namespace

Timeline::Timeline(const Recording& recording, const Selection& selection)
    : workers_(Workers::useful_count()), to_(selection.to), filter_(selection) {
  std::vector<Stream> streams;
  for (const auto& machine : recording.machines()) {
    for (const Stream& stream : streams_of(*machine)) {
      if (selection.selects(stream)) streams.push_back(stream);
    }
  }
  for (Stream& stream : streams) {
    stream.index = static_cast<std::uint32_t>(cursors_.size());
    StreamCursor& cursor =
        cursors_.emplace_back(recording, stream, workers_, block_bytes_for(streams.size()), selection.from);
    if (!cursor.done() && cursor.head().ts <= to_) heap_.push_back({cursor.head().ts, stream.index, &cursor});
  }
  std::sort(heap_.begin(), heap_.end(), [](auto& a, auto& b) { return a.before(b); });  // and so a heap
}

void Timeline::sink_top() {
  const Head moving = heap_[0];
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
  const bool filtering = filter_.needed();
  while (!heap_.empty() && batch.events.size() < kBatchEvents) {
    StreamCursor& cursor = *heap_[0].cursor;
    const Block::Entry& entry = cursor.head();
    const Stream& stream = cursor.stream();
    Catalog& catalog = stream.machine->catalog();
    const char* data = cursor.block()->bytes.data() + entry.offset;
    const EventFormat& format =
        entry.missed ? catalog.missed() : catalog.by_id(load<std::uint16_t>(data, stream.big_endian));
    Event& event = batch.events.emplace_back(Event{entry.ts, entry.stamp, data, &stream, &format, entry.size});

    const bool block_ends = cursor.at_last_of_block();
    if (block_ends) batch.blocks.push_back(cursor.block());
    cursor.advance();
    event.gap_follows = !cursor.done() && cursor.head().missed;
    if (filtering && !filter_.passes(event)) batch.events.pop_back();

    if (cursor.done() || cursor.head().ts > to_) {
      if (!cursor.done()) batch.blocks.push_back(cursor.block());
      heap_[0] = heap_.back();
      heap_.pop_back();
    } else {
      heap_[0].ts = cursor.head().ts;
    }
    if (!heap_.empty()) sink_top();
    if (block_ends && batch.events.empty()) batch.blocks.clear();
    if (block_ends && batch.blocks.size() >= kBatchBlocks) break;
  }
  for (const Head& head : heap_) batch.blocks.push_back(head.cursor->block());
  return !batch.events.empty();
}

std::vector<const Stream*> Timeline::streams_that_start_lost() const {
  std::vector<const Stream*> streams;
  for (const Head& head : heap_) {
    if (head.cursor->head().missed) streams.push_back(&head.cursor->stream());
  }
  return streams;
}

std::optional<std::int64_t> Timeline::first_time() const {
  return heap_.empty() ? std::nullopt : std::optional(heap_[0].ts);
}

TimeSpan span_of(const Recording& recording, const Machine& machine) {
  TimeSpan span{.first = Timeline(recording, {.machines = {machine.name}}).first_time().value_or(0)};
  span.last = span.first;
  for (const Stream& stream : streams_of(machine)) span.last = std::max(span.last, last_time_of(stream));
  return span;
}

std::int64_t whole_until(const Recording& recording, const Machine& machine) {
  const TimeSpan span = span_of(recording, machine);
  const bool cut_off = machine.header().annex && !machine.header().annex->incomplete.empty();
  if (!cut_off && !machine.file().cut_short()) return span.last;
  std::int64_t whole = span.last;
  for (const Stream& stream : streams_of(machine)) whole = std::min(whole, last_time_of(stream));
  // The recorder empties every CPU's buffer more often than this, so an older end is just an idle CPU.
  if (!machine.file().cut_short() && machine.in_nanoseconds())
    whole = std::max(whole, saturate(Wide{span.last} - kNsPerSecond / 2));
  return std::max(whole, span.first);
}

TimeSpan span_of(const Recording& recording) {
  TimeSpan span{.first = Timeline(recording).first_time().value_or(0)};
  span.last = span.first;
  for (const auto& machine : recording.machines())
    span.last = std::max(span.last, span_of(recording, *machine).last);
  return span;
}

bool was_recorded(const Recording& recording, const Machine& machine, std::string_view event) {
  const EventFormat* format = machine.catalog().by_name(event);
  if (format == nullptr || machine.header().annex) return format != nullptr;
  // A recording repeats itself, so that an event missing from so many is taken for absent.
  constexpr std::size_t kMostBatches = 256;
  Timeline timeline(recording, {.machines = {machine.name}});
  Batch batch;
  for (std::size_t read = 0; read < kMostBatches && timeline.next(batch); ++read) {
    if (std::any_of(batch.events.begin(), batch.events.end(), [&](auto& e) { return e.format == format; }))
      return true;
  }
  return false;
}

}  // namespace tsync
