#include "host/timeline/stream_cursor.h"

#include <algorithm>

namespace tsync {

StreamCursor::StreamCursor(const Stream& stream, Workers& workers, std::size_t block_bytes, HostTime from,
                           const EventKinds* only)
    : stream_(stream),
      workers_(workers),
      block_bytes_(block_bytes),
      reader_(stream.file->trace(), *stream.buffer, *stream.extent) {
  if (from == HostTime::min() && only == nullptr) tally_.emplace();
  if (from != HostTime::min()) {
    reader_.skip_while([&](std::int64_t stamp) { return stream.timebase->time_of(stream.cpu, stamp) < from; });
  }
  if (only != nullptr) reader_.want_only(*only);
  next_ = std::async(std::launch::deferred, [this] { return unpack(); });
  take_next_block();
  while (!done() && head().ts < from) advance();
}

StreamCursor::~StreamCursor() {
  if (next_.valid()) next_.wait();
}

void StreamCursor::take_next_block() {
  at_ = end_ = nullptr;
  block_ = next_.get();
  if (!block_) return;
  at_ = block_->entries.data();
  end_ = at_ + block_->entries.size();
  next_ = workers_.run([this] { return unpack(); });
}

// Null at the end.
std::shared_ptr<const Block> StreamCursor::unpack() {
  auto block = std::make_shared<Block>();
  block->entries.reserve(entries_expected_);
  for (bool more = true; more && block->entries.empty();) {
    block->bytes.clear();
    more = reader_.append_to(block->bytes);
    if (more && block->bytes.size() < block_bytes_) block->bytes.reserve(block_bytes_ + block->bytes.size());
    while (more && block->bytes.size() < block_bytes_) more = reader_.append_to(block->bytes);
    const std::size_t pages_end = block->bytes.size();
    for (std::size_t page = 0; page < pages_end; page += stream_.buffer->layout.size) index_page(*block, page);
  }
  block->ascends = std::is_sorted(block->entries.begin(), block->entries.end(),
                                  [](auto& a, auto& b) { return a.ts < b.ts; });
  entries_expected_ = block->entries.size() + block->entries.size() / 8;
  const MachineFile& file = *stream_.file;
  if (!reader_.damage().empty() && !file.trace().cut_short())
    file.note_damage(fmt::format("part of CPU {}'s trace is lost, as {}", raw(stream_.cpu), reader_.damage()));
  if (block->entries.empty() && tally_) file.note_tally(*stream_.extent, *tally_);
  return block->entries.empty() ? nullptr : block;
}

void StreamCursor::index_page(Block& block, std::size_t page_offset) {
  constexpr std::int64_t kMissedLead = 10;
  const PageLayout& layout = stream_.buffer->layout;
  const Timebase& timebase = *stream_.timebase;
  const char* base = block.bytes.data();
  PageCursor cursor(base + page_offset, layout);
  if (cursor.lost() != 0)
    pending_loss_ = pending_loss_ >= 0 && cursor.lost() > 0 ? pending_loss_ + cursor.lost() : kUncountedLoss;

  const std::size_t first = block.entries.size();
  for (RawRecord record; cursor.next(record);) {
    block.entries.push_back({timebase.time_of(stream_.cpu, record.stamp), record.stamp,
                             static_cast<std::uint32_t>(record.payload.data() - base),
                             static_cast<std::uint32_t>(record.payload.size()), false});
  }
  if (tally_) tally_->add(cursor.lost(), block.entries.size() - first);
  if (pending_loss_ != 0 && block.entries.size() > first) {
    const Block::Entry next = block.entries[first];
    ByteWriter payload(layout.big_endian);
    payload.put<std::uint32_t>(0)
        .bytes({base + next.offset + 4, 4})
        .put<std::int64_t>(std::exchange(pending_loss_, 0));
    const HostTime ts = std::min(next.ts, HostTime{std::max(next.ts.count, kMissedLead) - kMissedLead});
    block.entries.insert(block.entries.begin() + static_cast<std::ptrdiff_t>(first),
                         {ts, next.stamp, static_cast<std::uint32_t>(block.bytes.size()),
                          static_cast<std::uint32_t>(payload.str().size()), true});
    block.bytes += payload.str();
  }
  if (cursor.damaged()) {
    pending_loss_ = kUncountedLoss;
    stream_.file->note_damage(
        fmt::format("CPU {} has a damaged page, shown as missed_events", raw(stream_.cpu)));
  }
}

std::vector<Stream> streams_of(const MachineFile& file, bool any_clock) {
  std::vector<Stream> streams;
  for (const TraceBuffer& buffer : file.trace().buffers()) {
    for (const CpuExtent& extent : buffer.cpus) {
      const Stream stream{&file,
                          &buffer,
                          &extent,
                          &file.timebase_of(buffer),
                          CpuId{extent.cpu},
                          0,
                          buffer.layout.big_endian,
                          file.machine().as_guest() != nullptr};
      if (any_clock || stream.shares_timeline()) streams.push_back(stream);
    }
  }
  return streams;
}

std::size_t block_bytes_for(std::size_t streams) {
  constexpr std::size_t kForAll = 8 << 20;
  constexpr std::size_t kLargest = 256 << 10;
  return std::min(kForAll / std::max<std::size_t>(streams, 1), kLargest);
}

}  // namespace tsync
