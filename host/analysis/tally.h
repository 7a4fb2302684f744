#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <unordered_map>
#include <vector>

#include "common/clock/time.h"

namespace tsync {

// Sums by key. Past a limit on the keys, new ones count under `overflow`.
template <class Key, class Amount = HostDuration>
class Tally {
 public:
  void add(Key key, Amount amount, Key overflow) {
    constexpr std::size_t kMostKeys = 1 << 18;
    sums_[sums_.size() < kMostKeys || sums_.contains(key) ? key : overflow] += amount;
  }

  // `before` settles ties.
  template <class Order = std::less<>>
  std::vector<std::pair<Key, Amount>> largest(std::size_t count, Order before = {}) const {
    std::vector<std::pair<Key, Amount>> all(sums_.begin(), sums_.end());
    std::sort(all.begin(), all.end(), [&](auto& a, auto& b) {
      return a.second != b.second ? a.second > b.second : before(a.first, b.first);
    });
    all.resize(std::min(all.size(), count));
    return all;
  }

 private:
  std::unordered_map<Key, Amount> sums_;
};

// The longest of the items offered, in memory that does not grow with their number.
template <class Item>
class Longest {
 public:
  explicit Longest(std::size_t count) : count_(count) {}

  bool would_keep(HostDuration length) const {
    return heap_.size() < count_ || (count_ > 0 && length > heap_.front().first);
  }

  void add(HostDuration length, Item item) {
    heap_.emplace_back(length, std::move(item));
    std::push_heap(heap_.begin(), heap_.end(), longer);
    if (heap_.size() <= count_) return;
    std::pop_heap(heap_.begin(), heap_.end(), longer);
    heap_.pop_back();
  }

  std::vector<Item> sorted() const {
    auto entries = heap_;
    std::sort_heap(entries.begin(), entries.end(), longer);
    std::vector<Item> items;
    items.reserve(entries.size());
    for (Entry& entry : entries) items.push_back(std::move(entry.second));
    return items;
  }

 private:
  using Entry = std::pair<HostDuration, Item>;
  static bool longer(const Entry& a, const Entry& b) { return a.first > b.first; }

  std::size_t count_;
  std::vector<Entry> heap_;
};

}  // namespace tsync
