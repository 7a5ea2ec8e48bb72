#pragma once

#include <algorithm>
#include <boost/container/small_vector.hpp>
#include <span>

#include "libdecode/flow/position.h"

namespace rocescope::flow {

// What one rkey was seen to allow for one kind of operation.
struct KeyUse {
  static constexpr std::uint32_t kInvalidated = 0;

  std::uint32_t rkey = 0;
  std::uint32_t access = 0;  // The right that was used, or kInvalidated.
  std::uint64_t low = 0;     // A region has no holes, so all of [low, high) is inside it.
  std::uint64_t high = 0;
  FrameNumber last_frame = 0;

  bool covers(std::uint64_t address, std::uint64_t length) const {
    return address >= low && address <= high && length <= high - address;
  }
};

// The keys that the responder accepted most recently on one QP.
class KeyHistory {  // NOLINT(bugprone-exception-escape): moves do not throw.
 public:
  static constexpr std::size_t kMostKept = 16;

  void record(std::uint32_t rkey, std::uint32_t access, std::uint64_t address, std::uint32_t length,
              FrameNumber frame) {
    const KeyUse added{rkey, access, address, address + length, frame};
    KeyUse* oldest = uses_.data();
    for (KeyUse& use : uses_) {
      if (use.rkey == rkey && use.access == access) {
        use = {rkey, access, std::min(use.low, added.low), std::max(use.high, added.high), frame};
        return;
      }
      if (use.last_frame < oldest->last_frame) oldest = &use;
    }
    if (uses_.size() < kMostKept) {
      uses_.push_back(added);
    } else {
      *oldest = added;
      forgot_some_ = true;
    }
  }

  std::span<const KeyUse> uses() const { return {uses_.data(), uses_.size()}; }
  bool forgot_some() const { return forgot_some_; }
  bool has_only_one() const {
    return std::ranges::all_of(uses_, [&](const KeyUse& use) { return use.rkey == uses_.front().rkey; });
  }
  // Whether keys were accepted, and this one never was.
  bool rules_out(std::uint32_t rkey) const {
    return !uses_.empty() && !forgot_some_ && std::ranges::find(uses_, rkey, &KeyUse::rkey) == uses_.end();
  }

 private:
  boost::container::small_vector<KeyUse, 1> uses_;
  bool forgot_some_ = false;
};

}  // namespace rocescope::flow
