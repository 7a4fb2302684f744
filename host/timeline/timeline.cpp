#include "host/timeline/timeline.h"

#include <algorithm>

#include "common/base/grow.h"
#include "common/base/units.h"

namespace tsync {
namespace {

Timeline::Progress& progress_of_this_thread() {
  thread_local Timeline::Progress progress;
  return progress;
}

// The least of a stream's entries in a slice that are yet to be merged.
struct Head {
  HostTime ts;
  std::uint32_t stream;
  const Block::Entry* entry;
  const Slice::Piece* const* piece;

  bool before(const Head& other) const { return ts < other.ts || (ts == other.ts && stream < other.stream); }
};

inline void replace_top(std::vector<Head>& heap, Head moving) {
  std::size_t at = 0;
  for (std::size_t child = 1; child < heap.size(); child = 2 * at + 1) {
    if (child + 1 < heap.size() && heap[child + 1].before(heap[child])) ++child;
    if (moving.before(heap[child])) break;
    heap[at] = heap[child];
    at = child;
  }
  heap[at] = moving;
}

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
    : workers_(Workers::useful_count()), range_(selection.range), filter_(selection) {
  for (Stream& stream : streams) {
    stream.index = static_cast<std::uint32_t>(cursors_.size());
    EventKinds wanted;
    for (const std::string& event : selection.skims ? selection.events : std::vector<std::string>()) {
      if (const auto id = stream.file->catalog().id_of(event)) wanted.add(*id);
    }
    const StreamCursor& cursor = cursors_.emplace_back(stream, workers_, block_bytes_for(streams.size()),
                                                       range_.first, selection.skims ? &wanted : nullptr);
    if (!cursor.done() && cursor.head().ts <= range_.last)
      first_time_ = std::min(first_time_.value_or(HostTime::max()), cursor.head().ts);
    if (auto& formats = grown_to(formats_, stream.file->index()); !formats)
      formats = std::make_unique<Formats>();
  }
}

Timeline::~Timeline() {
  for (const Merging& each : merging_) {
    if (each.has_all_formats.valid()) each.has_all_formats.wait();
  }
  if (slicer_ && progress_of_this_thread()) progress_of_this_thread()(std::nullopt, range_);
}

void Timeline::report_progress_to(Progress progress) { progress_of_this_thread() = std::move(progress); }

// On a worker. False if it met a format that is not yet known.
bool Timeline::merge(const Slice& slice, Batch& batch) const {
  batch.events.clear();
  batch.events.reserve(slice.entries);
  batch.blocks.clear();
  batch.masked.clear();
  std::vector<const Slice::Piece*> pieces;
  for (const Slice::Piece& piece : slice.pieces) {
    pieces.push_back(&piece);
    batch.blocks.push_back(piece.block);
  }
  std::sort(pieces.begin(), pieces.end(),
            [](auto* a, auto* b) { return std::pair(a->stream->index, a) < std::pair(b->stream->index, b); });
  std::vector<Head> heap;
  for (const auto& piece : pieces) {
    if (heap.empty() || heap.back().stream != piece->stream->index)
      heap.push_back({piece->entries[0].ts, piece->stream->index, piece->entries.data(), &piece});
  }
  std::sort(heap.begin(), heap.end(), [](auto& a, auto& b) { return a.before(b); });  // and so a heap

  bool has_all_formats = true;
  while (!heap.empty()) {
    Head head = heap[0];
    const Slice::Piece& piece = **head.piece;
    const Stream& stream = *piece.stream;
    const Block::Entry& entry = *head.entry++;
    const char* data = piece.block->bytes.data() + entry.offset;
    const Formats& known = *formats_[stream.file->index()];
    const auto id = load<std::uint16_t>(data, stream.big_endian);
    const EventFormat* format =
        entry.missed || id >= known.size() ? nullptr : known[id].load(std::memory_order_acquire);
    has_all_formats = has_all_formats && format != nullptr;
    const bool piece_ends = &entry == &piece.entries.back();
    batch.events.push_back({entry.ts, entry.stamp, data, &stream, format, entry.size,
                            piece_ends ? piece.gap_follows : head.entry->missed != 0, entry.missed != 0});
    if (piece_ends && (++head.piece == pieces.data() + pieces.size() || (*head.piece)->stream != &stream)) {
      head = heap.back();
      heap.pop_back();
      if (heap.empty()) break;
    } else {
      if (piece_ends) head.entry = (*head.piece)->entries.data();
      head.ts = head.entry->ts;
    }
    replace_top(heap, head);
  }
  return has_all_formats;
}

void Timeline::look_formats_up(Batch& batch) {
  for (Event& event : batch.events) {
    if (event.format != nullptr) continue;
    Catalog& catalog = event.file().catalog();
    const auto id = load<std::uint16_t>(event.data, event.stream->big_endian);
    event.format = event.missed ? &catalog.missed() : &catalog.by_id(id);
    Formats& known = *formats_[event.file().index()];
    if (!event.missed && id < known.size()) known[id].store(event.format, std::memory_order_release);
  }
}

void Timeline::order_merges() {
  if (!slicer_) slicer_.emplace(cursors_, range_.last);
  while (merging_.size() < workers_.count() + 4) {
    Slice slice = slicer_->next();
    if (slice.entries == 0) return;
    Merging& merging = merging_.emplace_back();
    if (!spare_.empty()) {
      merging.batch = std::move(spare_.back());
      spare_.pop_back();
    }
    merging.has_all_formats =
        workers_.run([this, slice = std::move(slice), &batch = merging.batch] { return merge(slice, batch); });
  }
}

bool Timeline::next(Batch& batch) {
  for (batch.events.clear(); batch.events.empty();) {
    order_merges();
    if (merging_.empty()) return false;
    const bool has_all_formats = merging_.front().has_all_formats.get();
    std::swap(batch, merging_.front().batch);
    spare_.push_back(std::move(merging_.front().batch));
    merging_.pop_front();
    if (!has_all_formats) look_formats_up(batch);
    if (const Progress& progress = progress_of_this_thread()) progress(batch.events.back().ts, range_);
    if (filter_.needed())
      std::erase_if(batch.events, [this](const Event& event) { return !filter_.passes(event); });
  }
  if (veil_.hides_any()) {
    for (Event& event : batch.events) veil_.mask(event, batch.masked);
  }
  return true;
}

std::vector<const Stream*> Timeline::streams_at_gaps() const {
  std::vector<const Stream*> streams;
  for (const StreamCursor& cursor : cursors_) {
    if (cursor.at_gap()) streams.push_back(&cursor.stream());
  }
  return streams;
}

TimeSpan span_of(const MachineFile& file) {
  TimeSpan span{.first = Timeline(streams_of(file)).first_time().value_or(HostTime{})};
  span.last = file.last_time([&] {
    HostTime last = span.first;
    for (const Stream& stream : streams_of(file)) last = std::max(last, last_time_of(stream));
    return last;
  });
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
