#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <type_traits>
#include <vector>

#include "common/base/error.h"
#include "common/base/file.h"

namespace tsync {

// A file that lists overflow into.
struct Scratch {
  const File& file;
  std::uint64_t size = 0;
  std::uint64_t reads = 0;
};

// A list that is appended to and then read, and keeps in memory only a few pages, and one item of every other.
template <class Item>
class Spilled {
  static_assert(std::is_trivially_copyable_v<Item>);

 public:
  explicit Spilled(Scratch& scratch) : scratch_(&scratch) {}

  std::size_t size() const { return pages_.size() * kPageItems + tail_.size(); }

  void push_back(const Item& item) {
    tail_.push_back(item);
    if (tail_.size() < kPageItems) return;
    scratch_->file.write_at(scratch_->size, {reinterpret_cast<const char*>(tail_.data()), kPageBytes});
    pages_.push_back({scratch_->size, item});
    scratch_->size += kPageBytes;
    tail_.clear();
  }

  Item operator[](std::size_t index) const { return page(index / kPageItems)[index % kPageItems]; }

  // As std::partition_point, among the items from that index on.
  template <class Predicate>
  std::size_t partition_point(std::size_t from, Predicate holds) const {
    if (from >= size()) return size();
    auto found = pages_.begin() + static_cast<std::ptrdiff_t>(from / kPageItems);
    if (found != pages_.end() && holds(found->last))
      found = std::partition_point(found, pages_.end(), [&](const Page& each) { return holds(each.last); });
    const auto number = static_cast<std::size_t>(found - pages_.begin());
    const std::vector<Item>& items = page(number);
    const auto first =
        items.begin() + static_cast<std::ptrdiff_t>(number == from / kPageItems ? from % kPageItems : 0);
    return number * kPageItems +
           static_cast<std::size_t>(std::partition_point(first, items.end(), holds) - items.begin());
  }

 private:
  static constexpr std::size_t kPageItems = 1024;
  static constexpr std::size_t kPageBytes = kPageItems * sizeof(Item);

  struct Page {
    std::uint64_t offset;
    Item last;
  };
  struct Held {
    std::size_t number = SIZE_MAX;
    std::vector<Item> items;
  };

  const std::vector<Item>& page(std::size_t number) const {
    if (number == pages_.size()) return tail_;
    Held& held = held_[number % held_.size()];
    if (held.number == number) return held.items;
    held.items.resize(kPageItems);
    if (scratch_->file.read_at(pages_[number].offset, reinterpret_cast<char*>(held.items.data()), kPageBytes) !=
        kPageBytes)
      fail("{} changed while it was read", scratch_->file.name());
    ++scratch_->reads;
    held.number = number;
    return held.items;
  }

  Scratch* scratch_;
  std::vector<Page> pages_;
  std::vector<Item> tail_;
  mutable std::array<Held, 32> held_;
};

}  // namespace tsync
