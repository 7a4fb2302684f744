#pragma once

#include <future>
#include <memory>
#include <span>

#include "common/base/workers.h"
#include "common/tracedat/page_reader.h"
#include "host/timeline/event.h"

namespace tsync {

// The pages of some chunks, and where their records are.
struct Block {
  struct Entry {
    HostTime ts;
    std::int64_t stamp;
    std::uint32_t offset;
    std::uint32_t size : 31;
    std::uint32_t missed : 1;
  };

  std::string bytes;
  std::vector<Entry> entries;
  bool ascends = true;  // in time
};

// Walks one stream. A worker unpacks the next block meanwhile.
class StreamCursor {
 public:
  // Starts at the first entry at or after `from`. `block_bytes` is how much to unpack at a time.
  StreamCursor(const Stream& stream, Workers& workers, std::size_t block_bytes, HostTime from = HostTime::min(),
               const EventKinds* only = nullptr);
  StreamCursor(const StreamCursor&) = delete;
  ~StreamCursor();

  const Stream& stream() const { return stream_; }
  bool done() const { return at_ == end_; }
  // Events were lost just before the head or, once it is done, after its last entry.
  bool at_gap() const { return done() ? pending_loss_ != 0 : head().missed; }
  const Block::Entry& head() const { return *at_; }
  const std::shared_ptr<const Block>& block() const { return block_; }
  std::span<const Block::Entry> rest_of_block() const { return {at_, end_}; }
  // By no more than that.
  void advance(std::size_t count = 1) {
    if ((at_ += count) == end_) take_next_block();
  }

 private:
  static constexpr std::size_t kCacheLine = 128;  // x86 fetches them in pairs

  void take_next_block();
  std::shared_ptr<const Block> unpack();
  void index_page(Block& block, std::size_t page_offset);

  const Block::Entry* at_ = nullptr;
  const Block::Entry* end_ = nullptr;
  std::shared_ptr<const Block> block_;

  // Every thread reads it for every event, so nothing that is written may share its cache line.
  alignas(kCacheLine) Stream stream_;
  alignas(kCacheLine) Workers& workers_;
  std::size_t block_bytes_;
  PageReader reader_;
  std::int64_t pending_loss_ = 0;
  std::optional<PageTally> tally_;  // only if it reads from the start
  std::size_t entries_expected_ = 0;
  std::future<std::shared_ptr<const Block>> next_;
};

// Those that share the recording's timeline, unless `any_clock`.
std::vector<Stream> streams_of(const MachineFile& file, bool any_clock = false);

// So that memory stays bounded however many CPUs there are.
std::size_t block_bytes_for(std::size_t streams);

}  // namespace tsync
