#include "host/timeline/slicer.h"

#include <algorithm>

namespace tsync {
namespace {

constexpr std::size_t kSliceEntries = 4096;

}  // namespace

Slicer::Slicer(std::deque<StreamCursor>& cursors, HostTime until)
    : last_piece_(cursors.size()),
      stride_(std::clamp<std::size_t>(kSliceEntries / (cursors.size() + 1), 16, 256)),
      until_(until) {
  for (StreamCursor& cursor : cursors) {
    if (Group group{&cursor}; measure(group)) groups_.push_back(group);
  }
  std::make_heap(groups_.begin(), groups_.end());
}

// False if the stream has ended.
bool Slicer::measure(Group& group) const {
  if (group.cursor->done()) return false;
  const auto rest = group.cursor->rest_of_block();
  group.size = std::min(rest.size(), stride_);
  group.latest = std::max(group.before, rest[group.size - 1].ts);
  if (group.cursor->block()->ascends && group.latest <= until_) return true;
  const std::size_t most = std::exchange(group.size, 0);
  for (group.latest = group.before; group.size < most && rest[group.size].ts <= until_; ++group.size)
    group.latest = std::max(group.latest, rest[group.size].ts);
  return group.size > 0;
}

void Slicer::take(Group& group, std::size_t count, Slice& slice) {
  StreamCursor& cursor = *group.cursor;
  const auto entries = cursor.rest_of_block().first(count);
  std::size_t& last = last_piece_[cursor.stream().index];
  if (last < slice.pieces.size() && slice.pieces[last].block == cursor.block()) {
    auto& earlier = slice.pieces[last].entries;
    earlier = {earlier.data(), earlier.size() + count};
  } else {
    last = slice.pieces.size();
    slice.pieces.push_back({&cursor.stream(), cursor.block(), entries});
  }
  slice.entries += count;
  group.size -= count;
  cursor.advance(count);
  slice.pieces[last].gap_follows = cursor.at_gap();
}

Slice Slicer::next() {
  Slice slice;
  std::pair<HostTime, std::uint32_t> cut;
  while (!groups_.empty() && slice.entries < kSliceEntries) {
    std::pop_heap(groups_.begin(), groups_.end());
    Group& first = groups_.back();
    cut = first.place();
    take(first, first.size, slice);
    first.before = first.latest;
    measure(first) ? std::push_heap(groups_.begin(), groups_.end()) : groups_.pop_back();
  }
  // The other groups end after the cut, but may begin before it.
  for (Group& group : groups_) {
    const auto rest = group.cursor->rest_of_block();
    std::size_t count = 0;
    for (; std::pair(std::max(group.before, rest[count].ts), group.cursor->stream().index) < cut; ++count)
      group.before = std::max(group.before, rest[count].ts);
    if (count > 0) take(group, count, slice);
  }
  return slice;
}

}  // namespace tsync
