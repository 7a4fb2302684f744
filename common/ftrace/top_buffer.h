#pragma once

#include <functional>
#include <string>

#include "common/base/file.h"

// Borrowing the top buffer, the only one that hears trace_marker before Linux 6.17.
namespace tsync::top_buffer {

// Throws, with the fix, if another tracer uses it. Markers that nobody has read do not count.
void require_idle();

// What the borrower has changed, and the markers that it found. They are kept as markers in an instance of
// their own, so that they outlive a borrower that is killed.
class Receipt {
 public:
  explicit Receipt(const std::string& instance_folder);

  // Before the clock is set, which empties the buffer.
  void keep_markers() const;
  // Runs `change`, which writes that file of the top buffer, and returns its result.
  bool note_change(const std::string& file, const std::function<bool()>& change) const;

 private:
  void note(std::string_view kind, std::string_view text) const;

  File notes_;
};

// Undoes each change that still stands as the borrower left it, writes the markers back, and removes the
// receipt. False, with nothing done, if the receipt is still held open.
bool give_back(const std::string& receipt_folder);

}  // namespace tsync::top_buffer
