#pragma once

#include <string>

// Borrowing the top buffer, the only one that hears trace_marker before Linux 6.17. Its settings are
// parked in an empty instance, the receipt, so that they outlive a borrower that is killed.
namespace tsync::top_buffer {

// Throws, with the fix, if another tracer uses it. Markers that nobody has read do not count.
void require_idle();

void park_settings(const std::string& receipt_folder);

// Clears what the borrower set up, puts the settings back and removes the receipt.
// False, with nothing done, if the receipt is still held open.
bool give_back(const std::string& receipt_folder);

}  // namespace tsync::top_buffer
