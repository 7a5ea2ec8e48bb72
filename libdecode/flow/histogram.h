#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "libdecode/base/time.h"

namespace rocescope::flow {

// Durations in buckets an eighth of an octave wide, so a percentile is within 6.25% of the true value.
// Only the range that occurs takes memory.
class Histogram {
 public:
  void add(Nanoseconds duration) {
    const std::size_t index = bucket_of(duration) - first_bucket_;
    if (index < buckets_.size()) [[likely]] {
      ++buckets_[index];
    } else {
      add_outside(bucket_of(duration), 1);
    }
    if (duration > largest_) largest_ = duration;
  }
  void merge(const Histogram& other);

  const void* address() const { return buckets_.data(); }
  std::uint64_t count() const;
  Nanoseconds largest() const { return largest_; }
  Nanoseconds percentile(double fraction) const;

 private:
  static constexpr int kBits = 3;

  static std::size_t bucket_of(Nanoseconds duration) {
    const auto value = static_cast<std::uint64_t>(duration);
    const auto shift = static_cast<std::size_t>(std::bit_width(value >> (kBits + 1)));
    return (shift << kBits) + (value >> shift);
  }
  void add_outside(std::size_t bucket, std::uint32_t count);

  std::vector<std::uint32_t> buckets_;
  std::size_t first_bucket_ = 0;
  Nanoseconds largest_ = 0;
};

}  // namespace rocescope::flow
