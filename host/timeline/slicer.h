#pragma once

#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "host/timeline/stream_cursor.h"

namespace tsync {

// All the entries between two places in the merged order, not yet merged. Slices can be merged side by side.
struct Slice {
  struct Piece {
    const Stream* stream;
    std::shared_ptr<const Block> block;
    std::span<const Block::Entry> entries;
    bool gap_follows;  // the last of them
  };

  std::vector<Piece> pieces;  // each stream's are in order
  std::size_t entries = 0;
};

// Cuts streams into slices, looking at one entry in many. An entry that steps back in time counts as being as
// late as the latest before it, which is where a merge puts it.
class Slicer {
 public:
  // Each stream ends before its first entry that is later than `until`.
  Slicer(std::deque<StreamCursor>& cursors, HostTime until);

  // Empty at the end.
  Slice next();

 private:
  // A stream's next few entries.
  struct Group {
    StreamCursor* cursor;
    std::size_t size = 0;
    HostTime latest = HostTime::min();  // of them and all before
    HostTime before = HostTime::min();  // of all before

    auto place() const { return std::pair(latest, cursor->stream().index); }
    bool operator<(const Group& other) const { return other.place() < place(); }  // for a heap of the earliest
  };

  bool measure(Group& group) const;
  void take(Group& group, std::size_t count, Slice& slice);

  std::vector<Group> groups_;
  std::vector<std::size_t> last_piece_;  // by stream, in the slice that is being cut
  std::size_t stride_;
  HostTime until_;
};

}  // namespace tsync
