#pragma once

#include <span>
#include <vector>

#include "libdecode/flow/position.h"

namespace rocescope::flow {

// PSNs that should have passed the tap and did not.
struct Gap {
  Position from = 0;
  Position to = 0;        // One past the last.
  FrameNumber frame = 0;  // The packet that revealed it.
  bool lost = false;      // A NAK or a resend showed that the peer lacked them too.
};

// The most recent gaps, in PSN order. Older ones live on in the count.
class Gaps {
 public:
  static constexpr std::size_t kMostKept = 32;

  bool empty() const { return gaps_.empty(); }
  std::span<const Gap> all() const { return gaps_; }
  const Gap* find(Position position) const;
  // The first gap that reaches into [from, to).
  const Gap* first_within(Position from, Position to) const;

  void add(Position from, Position to, FrameNumber frame);
  // Takes [position, position + span) out. False if `position` was in no gap.
  bool fill(Position position, Position span);
  void mark_lost_from(Position position);

  // The PSNs that only the capture lacks.
  std::uint64_t missed() const;
  FrameNumber first_missed_frame() const;

 private:
  void trim();

  std::vector<Gap> gaps_;
  std::uint64_t missed_earlier_ = 0;
  FrameNumber first_missed_frame_ = 0;
};

}  // namespace rocescope::flow
