#include "host/spool/journal.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/units.h"
#include "host/spool/disk_floor.h"

namespace tsync {

std::string journal_name(std::size_t machine) { return fmt::format("journal-{}.spool", machine); }

// One file, shared with the jobs that write it.
struct JournalWriter::Output {
  // As much again and a little, past the file's end: a disk that fills then still has room for the last small
  // entries, and for the finished file.
  void reserve_room(std::uint64_t size) {
    constexpr std::uint64_t kStep = 1 << 20;
    const std::uint64_t needed = 2 * size + size / 8 + kStep;
    if (needed <= reserved) return;
    const std::uint64_t more = needed + kStep - reserved;
    require_room(file, can_reserve ? more : needed + kStep - written);
    can_reserve = fallocate(file.descriptor(), FALLOC_FL_KEEP_SIZE, static_cast<off_t>(reserved),
                            static_cast<off_t>(more)) == 0;
    if (!can_reserve && (errno == ENOSPC || errno == EDQUOT))
      fail("cannot write {}: {}", file.name(), errno_text());
    reserved += more;
  }

  // After a failure, only small entries follow, into the room that is left.
  void write(std::string_view frame, bool is_pages) {
    constexpr std::uint64_t kLastEntries = 512 << 10;
    if (!file) return;
    if (failure().empty() && !attempt([&] { reserve_room(written + frame.size()); }))
      limit = written + kLastEntries;
    if (!failure().empty() && (is_pages || written + frame.size() > limit)) return;
    if (!attempt([&] { file.write(frame); })) file = {};  // nothing can follow half a frame
    written += frame.size();
  }

  template <class Work>
  bool attempt(Work work) {
    try {
      work();
      return true;
    } catch (const Error& error) {
      const std::lock_guard lock(mutex);
      if (problem.empty()) problem = error.what();
      return false;
    }
  }

  std::string failure() {
    const std::lock_guard lock(mutex);
    return problem;
  }

  // The disk's thread alone uses these.
  File file;
  std::uint64_t written = 0;
  std::uint64_t reserved = 0;
  std::uint64_t limit = 0;
  bool can_reserve = true;
  bool was_slow = false;

  std::mutex mutex;
  std::condition_variable shortened;
  std::size_t queued = 0;
  std::string problem;
};

void JournalWriter::open(std::function<File()> create, Use use) {
  const std::lock_guard lock(mutex_);
  output_ = std::make_shared<Output>();
  open_ = true;
  disk_.run(
      [output = output_, create = std::move(create)] { output->attempt([&] { output->file = create(); }); });
  backlog_->replay([this](const std::string& frame) { enqueue(frame); });
  if (use == Use::kOnce) backlog_.reset();
}

void JournalWriter::close() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(open_, false)) disk_.run([output = output_] { output->file = {}; });
  bytes_ = 0;
  tally_ = {};
}

void JournalWriter::enqueue(std::string frame) {
  if (!open_) return;
  bytes_ += frame.size();
  disk_.run([output = output_, frame = std::move(frame)] { output->write(frame, false); });
}

void JournalWriter::enqueue_chunk(const ChunkHead& head, std::function<Chunk()> chunk) {
  constexpr std::int64_t kSlow = 100 * kNsPerMs;
  bytes_ += head.plain_size;
  tally_.add(head.summary.tally);
  std::unique_lock lock(output_->mutex);
  const bool holds_up = (output_->queued += head.plain_size) >= queue_bytes_;
  lock.unlock();
  disk_.run([output = output_, head, chunk = std::move(chunk), holds_up, since = steady_ns()] {
    output->attempt([&] {
      const std::string packed = chunk().packed;
      output->write(framing::frame(head)
                        .append(framing::header_for(ChunkHead::kKindOfBytes, packed.size()))
                        .append(packed),
                    true);
    });
    output->was_slow = output->was_slow || (holds_up && steady_ns() - since > kSlow);
    const std::lock_guard guard(output->mutex);
    output->queued -= head.plain_size;
    output->shortened.notify_all();
  });
}

// Only the disk's thread knows how the writing has gone so far.
void JournalWriter::append(const MachineRecord& record) {
  const std::lock_guard lock(mutex_);
  if (backlog_) backlog_->add(record);
  if (!open_) return;
  disk_.run([output = output_, told = record]() mutable {
    if (told.annex.incomplete.empty()) told.annex.incomplete = output->failure();
    told.annex.slow_disk = output->was_slow;
    output->attempt([&] { output->write(framing::frame(told), false); });
  });
}

void JournalWriter::append_pages(std::uint32_t cpu, std::string_view pages, const PageLayout& layout) {
  const std::size_t size = std::max<std::size_t>(chunk_bytes_, layout.size);
  for (std::size_t at = 0; at < pages.size(); at += size) {
    const std::string_view piece = pages.substr(at, size);
    const ChunkHead head{cpu, static_cast<std::uint32_t>(piece.size()), ChunkSummary::of(piece, layout)};
    std::function<Chunk()> chunk;
    if (packer_ == Packer::kCaller) {
      chunk = [ready = Chunk::pack(piece, head.summary.kinds)]() mutable { return std::move(ready); };
    } else {
      chunk = [plain = std::string(piece), kinds = head.summary.kinds] { return Chunk::pack(plain, kinds); };
    }
    const std::lock_guard lock(mutex_);
    if (open_) {
      enqueue_chunk(head, std::move(chunk));
    } else if (backlog_) {
      backlog_->add_pages(cpu, piece, layout);
    }
  }
}

bool JournalWriter::full() const {
  const std::lock_guard lock(mutex_);
  if (!open_) return false;
  const std::lock_guard queue(output_->mutex);
  return output_->queued >= queue_bytes_;
}

void JournalWriter::await_room() const {
  std::unique_lock lock(mutex_);
  const auto output = output_;
  lock.unlock();
  if (!output) return;
  std::unique_lock queue(output->mutex);
  output->shortened.wait(queue, [&] { return output->queued < queue_bytes_; });
}

std::uint64_t JournalWriter::bytes() const {
  const std::lock_guard lock(mutex_);
  return bytes_;
}

PageTally JournalWriter::tally() const {
  const std::lock_guard lock(mutex_);
  return tally_;
}

std::string JournalWriter::failure() const {
  const std::lock_guard lock(mutex_);
  return output_ ? output_->failure() : "";
}

void release_room(const File& holder, const File* heir) {
  constexpr off_t kBlock = 512;
  struct stat status {};
  if (fstat(holder.descriptor(), &status) != 0 || ftruncate(holder.descriptor(), status.st_size) != 0)
    fail("cannot write {}: {}", holder.name(), errno_text());
  const off_t room = status.st_blocks * kBlock - status.st_size;
  // A little less, for the file system's own records. Without it, writing may still succeed.
  if (heir != nullptr && room > 0) fallocate(heir->descriptor(), FALLOC_FL_KEEP_SIZE, 0, room - room / 16);
}

}  // namespace tsync
