#pragma once

#include <mutex>
#include <optional>

#include "common/base/folder.h"
#include "common/base/framing.h"
#include "host/spool/backlog.h"

// While recording, all that a machine yields is appended to a journal as it comes. The .dat files
// are made from the journals afterwards, so a recorder that dies leaves enough to make them.
namespace tsync {

// Number 0 is the host's.
std::string journal_name(std::size_t machine);

// Safe from any thread. A write that fails is remembered, not thrown.
class JournalWriter {
 public:
  JournalWriter(const Folder& folder, std::size_t machine) { open(folder, machine); }
  // For a flight recorder: it has a file only between open() and close(), and a backlog to start each.
  JournalWriter() : backlog_(std::in_place) {}

  void open(const Folder& folder, std::size_t machine);
  void close();

  template <class Entry>
  void append(const Entry& entry) {
    const std::string frame = framing::frame(entry);
    const std::lock_guard lock(mutex_);
    if (backlog_) backlog_->add(entry);
    write(frame);
  }
  void append_pages(std::uint32_t cpu, std::string_view pages, const PageLayout& layout);

  // Of the file that is open.
  std::uint64_t bytes() const;
  PageTally tally() const;
  std::string failure() const;

 private:
  void write(std::string_view frame);
  void reserve_room();

  mutable std::mutex mutex_;
  std::optional<Backlog> backlog_;
  File file_;
  std::uint64_t bytes_ = 0;
  std::uint64_t reserved_ = 0;
  PageTally tally_;
  std::string failure_;
};

// Frees the room that a file holds past its end. With an heir, that gets it at once, before whatever
// filled the disk can.
void release_room(const File& holder, const File* heir = nullptr);

}  // namespace tsync
