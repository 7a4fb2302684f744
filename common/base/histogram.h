#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <vector>

namespace tsync {

// Quantiles of non-negative values in bounded space. They are rounded up, by under 1 %.
class Histogram {
 public:
  void add(std::int64_t value, std::uint64_t count = 1) {
    value = std::max<std::int64_t>(value, 0);
    const int shift =
        std::max(static_cast<int>(std::bit_width(static_cast<std::uint64_t>(value))) - kBits - 1, 0);
    const auto bucket = static_cast<std::size_t>((std::int64_t{shift} << kBits) + (value >> shift));
    if (bucket >= buckets_.size()) buckets_.resize(bucket + 1);
    buckets_[bucket] += count;
    count_ += count;
    total_ += static_cast<std::uint64_t>(value) * count;
    max_ = std::max(max_, value);
  }

  std::uint64_t count() const { return count_; }
  std::int64_t total() const { return static_cast<std::int64_t>(total_); }
  std::int64_t max() const { return max_; }
  std::int64_t median() const { return quantile(0.5); }

  std::int64_t quantile(double share) const {
    const auto rank = static_cast<std::uint64_t>(std::ceil(share * static_cast<double>(count_)));
    std::uint64_t seen = 0;
    for (std::size_t bucket = 0; bucket < buckets_.size(); ++bucket) {
      seen += buckets_[bucket];
      if (seen < rank) continue;
      const std::size_t shift = std::max<std::size_t>(bucket >> kBits, 1) - 1;
      const std::uint64_t top = ((bucket - (shift << kBits) + 1) << shift) - 1;
      return std::min(static_cast<std::int64_t>(top), max_);
    }
    return max_;
  }

 private:
  static constexpr int kBits = 7;

  std::vector<std::uint64_t> buckets_;
  std::uint64_t count_ = 0;
  std::uint64_t total_ = 0;
  std::int64_t max_ = 0;
};

}  // namespace tsync
