#include "host/spool/journal.h"

namespace tsync {

std::string journal_name(std::size_t machine) { return fmt::format("journal-{}.spool", machine); }

void JournalWriter::write(std::string_view frame) {
  const std::lock_guard lock(mutex_);
  if (!failure_.empty()) return;
  try {
    file_.write(frame);
    bytes_ += frame.size();
  } catch (const Error& error) {
    failure_ = error.what();
  }
}

void JournalWriter::append(const Pages& pages, const PageLayout& layout) {
  append(pages);
  const std::lock_guard lock(mutex_);
  tally_.add(pages.data, layout);
}

PageTally JournalWriter::tally() const {
  const std::lock_guard lock(mutex_);
  return tally_;
}

std::string JournalWriter::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

}  // namespace tsync
