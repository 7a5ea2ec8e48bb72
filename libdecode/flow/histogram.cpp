#include "libdecode/flow/histogram.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace rocescope::flow {

void Histogram::add_outside(std::size_t bucket, std::uint32_t count) {
  // Whole octaves at a time, so that it grows seldom.
  const std::size_t octave = bucket >> kBits << kBits;
  if (buckets_.empty()) first_bucket_ = octave;
  if (octave < first_bucket_) {
    buckets_.insert(buckets_.begin(), first_bucket_ - octave, 0);
    first_bucket_ = octave;
  }
  buckets_.resize(std::max(buckets_.size(), octave + (1U << kBits) - first_bucket_));
  buckets_[bucket - first_bucket_] += count;
}

void Histogram::merge(const Histogram& other) {
  for (std::size_t index = 0; index < other.buckets_.size(); ++index)
    add_outside(other.first_bucket_ + index, other.buckets_[index]);
  largest_ = std::max(largest_, other.largest_);
}

std::uint64_t Histogram::count() const { return std::accumulate(buckets_.begin(), buckets_.end(), std::uint64_t{0}); }

Nanoseconds Histogram::percentile(double fraction) const {
  const auto rank =
      std::max<std::uint64_t>(1, static_cast<std::uint64_t>(std::ceil(fraction * static_cast<double>(count()))));
  std::uint64_t seen = 0;
  for (std::size_t index = 0; index < buckets_.size(); ++index) {
    seen += buckets_[index];
    if (seen < rank) continue;
    const std::size_t bucket = first_bucket_ + index;
    const std::size_t shift = std::max<std::size_t>(bucket >> kBits, 1) - 1;
    const std::uint64_t low = (bucket - (shift << kBits)) << shift;
    return std::min(largest_, static_cast<Nanoseconds>(low + (std::uint64_t{1} << shift) / 2));
  }
  return 0;
}

}  // namespace rocescope::flow
