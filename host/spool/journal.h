#pragma once

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>

#include "common/base/file.h"
#include "common/base/framing.h"
#include "common/base/workers.h"
#include "host/spool/backlog.h"

// While recording, all that a machine yields is appended to a journal as it comes. The .dat files
// are made from the journals afterwards, so a recorder that dies leaves enough to make them.
namespace tsync {

// Number 0 is the host's.
std::string journal_name(std::size_t machine);

// Safe from any thread, and no call but await_room() waits for the disk: `disk`, which has one thread and
// outlives this, does the writing. A write that fails is remembered, not thrown.
// While it has no file it keeps a backlog, with which the next file starts.
class JournalWriter {
 public:
  // Who compresses the pages: the callers of append_pages(), who may be many, or the disk's thread.
  enum class Packer { kCaller, kDisk };
  JournalWriter(Workers& disk, std::size_t queue_bytes, Packer packer = Packer::kDisk,
                std::size_t chunk_bytes = Chunk::kUsualBytes)
      : disk_(disk), queue_bytes_(queue_bytes), packer_(packer), chunk_bytes_(chunk_bytes) {}

  enum class Use { kOnce, kAgain };
  // `create` runs on the disk's thread.
  void open(std::function<File()> create, Use use);
  void close();

  void append(const MachineRecord& record);
  template <class Entry>
  void append(const Entry& entry) {
    const std::lock_guard lock(mutex_);
    if (backlog_) backlog_->add(entry);
    enqueue(framing::frame(entry));
  }
  void append_pages(std::uint32_t cpu, std::string_view pages, const PageLayout& layout);

  // The disk has fallen `queue_bytes` behind, so the source must wait.
  bool full() const;
  void await_room() const;

  // Of the file that is open; pages count as they are before compression.
  std::uint64_t bytes() const;
  PageTally tally() const;
  std::string failure() const;

 private:
  struct Output;

  void enqueue(std::string frame);
  void enqueue_chunk(const ChunkHead& head, std::function<Chunk()> chunk);

  Workers& disk_;
  std::size_t queue_bytes_;
  Packer packer_;
  std::size_t chunk_bytes_;
  mutable std::mutex mutex_;
  std::optional<Backlog> backlog_{std::in_place};
  std::shared_ptr<Output> output_;
  bool open_ = false;
  std::uint64_t bytes_ = 0;
  PageTally tally_;
};

// Frees the room that a file holds past its end. With an heir, that gets it at once, before whatever
// filled the disk can.
void release_room(const File& holder, const File* heir = nullptr);

}  // namespace tsync
