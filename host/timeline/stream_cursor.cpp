#include "host/timeline/stream_cursor.h"

namespace tsync {

StreamCursor::StreamCursor(const Recording& recording, const Stream& stream, Workers& workers,
                           std::size_t block_bytes, std::int64_t from)
    : recording_(recording),
      stream_(stream),
      workers_(workers),
      block_bytes_(block_bytes),
      reader_(stream.machine->file(), *stream.buffer, *stream.extent) {
  if (from != INT64_MIN)
    reader_.skip_while([&](std::int64_t stamp) { return stream.machine->time_of(stream.cpu, stamp) < from; });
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
  entries_expected_ = block->entries.size() + block->entries.size() / 8;
  const TraceFile& file = stream_.machine->file();
  if (!reader_.damage().empty() && !file.cut_short()) {
    recording_.note_damage(
        fmt::format("{}: CPU {} ends early: {}", file.file().name(), stream_.cpu, reader_.damage()));
  }
  return block->entries.empty() ? nullptr : block;
}

void StreamCursor::index_page(Block& block, std::size_t page_offset) {
  constexpr std::int64_t kMissedLead = 10;
  const PageLayout& layout = stream_.buffer->layout;
  const Machine& machine = *stream_.machine;
  const char* base = block.bytes.data();
  PageCursor cursor(base + page_offset, layout);
  if (cursor.lost() != 0)
    pending_loss_ = pending_loss_ >= 0 && cursor.lost() > 0 ? pending_loss_ + cursor.lost() : kUncountedLoss;

  const std::size_t first = block.entries.size();
  for (RawRecord record; cursor.next(record);) {
    block.entries.push_back({machine.time_of(stream_.cpu, record.stamp), record.stamp,
                             static_cast<std::uint32_t>(record.payload.data() - base),
                             static_cast<std::uint32_t>(record.payload.size()), false});
  }
  if (pending_loss_ != 0 && block.entries.size() > first) {
    const Block::Entry next = block.entries[first];
    ByteWriter payload(layout.big_endian);
    payload.put<std::uint32_t>(0)
        .bytes({base + next.offset + 4, 4})
        .put<std::int64_t>(std::exchange(pending_loss_, 0));
    const std::int64_t ts = next.ts >= kMissedLead ? next.ts - kMissedLead : std::min<std::int64_t>(next.ts, 0);
    block.entries.insert(block.entries.begin() + static_cast<std::ptrdiff_t>(first),
                         {ts, next.stamp, static_cast<std::uint32_t>(block.bytes.size()),
                          static_cast<std::uint32_t>(payload.str().size()), true});
    block.bytes += payload.str();
  }
  if (cursor.damaged()) {
    pending_loss_ = kUncountedLoss;
    recording_.note_damage(fmt::format("{}: CPU {} has a damaged page, shown as missed_events",
                                       machine.file().file().name(), stream_.cpu));
  }
}

std::vector<Stream> streams_of(const Machine& machine) {
  std::vector<Stream> streams;
  for (const TraceBuffer& buffer : machine.file().buffers()) {
    for (const CpuExtent& extent : buffer.cpus) {
      streams.push_back({&machine, &buffer, &extent, extent.cpu, 0, buffer.layout.big_endian});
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
