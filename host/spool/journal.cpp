#include "host/spool/journal.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace tsync {

std::string journal_name(std::size_t machine) { return fmt::format("journal-{}.spool", machine); }

void JournalWriter::open(const Folder& folder, std::size_t machine) {
  const std::lock_guard lock(mutex_);
  file_ = folder.create_file(journal_name(machine));
  if (backlog_) backlog_->replay([this](const std::string& frame) { write(frame); });
}

void JournalWriter::close() {
  const std::lock_guard lock(mutex_);
  file_ = {};
  bytes_ = reserved_ = 0;
  tally_ = {};
}

// Half as much again, past the file's end: a disk that fills then still has room for the last small
// entries, and for the compressed files.
void JournalWriter::reserve_room() {
  constexpr std::uint64_t kStep = 1 << 20;
  const std::uint64_t needed = bytes_ + bytes_ / 2 + kStep;
  if (needed <= reserved_ || !failure_.empty()) return;
  const std::uint64_t more = needed + kStep - reserved_;
  const bool refused = fallocate(file_.descriptor(), FALLOC_FL_KEEP_SIZE, static_cast<off_t>(reserved_),
                                 static_cast<off_t>(more)) != 0;
  if (refused && (errno == ENOSPC || errno == EDQUOT))
    failure_ = fmt::format("cannot write {}: {}", file_.name(), errno_text());
  reserved_ += more;
}

void JournalWriter::write(std::string_view frame) {
  if (!file_) return;
  try {
    file_.write(frame);
    bytes_ += frame.size();
    reserve_room();
  } catch (const Error& error) {
    failure_ = error.what();
    file_ = {};  // nothing can follow half a frame
  }
}

void JournalWriter::append_pages(std::uint32_t cpu, std::string_view pages, const PageLayout& layout) {
  const std::string head = pages_frame_head(cpu, pages.size());
  const std::lock_guard lock(mutex_);
  if (!failure_.empty()) return;
  write(head);
  write(pages);
  tally_.add(pages, layout);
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
  return failure_;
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
