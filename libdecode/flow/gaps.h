#pragma once

#include <optional>
#include <span>
#include <vector>

#include "libdecode/flow/position.h"

namespace rocescope::flow {

// PSNs that should have passed the tap and did not.
struct Gap {
  Position from = 0;
  Position to = 0;        // One past the last.
  FrameNumber frame = 0;  // The packet that revealed it.
  Nanoseconds time = 0;
  std::uint16_t id_before = 0;  // The IPv4 identifications of the packets around it.
  std::uint16_t id_after = 0;
  bool lost = false;         // Not the capture's fault: the peer lacked them too, or they came before its start.
  bool mid_message = false;  // The packet at `to` starts no message.
};

// A receive window: the gaps that a late packet may still fill, and the most recent before them, in PSN order.
// Older ones live on in the count.
class Gaps {
 public:
  static constexpr std::size_t kLeastKept = 32;
  static constexpr std::size_t kMostKept = 4096;

  bool empty() const { return gaps_.empty(); }
  std::span<const Gap> all() const { return gaps_; }
  std::span<const Gap> beyond(Position position) const;  // Those that end after it.
  const Gap* find(Position position) const;
  // The first gap that reaches into [from, to).
  const Gap* first_within(Position from, Position to) const;
  // Whether a packet at this time may be late for a gap that was dropped while it was still young.
  bool may_have_dropped(Position position, Nanoseconds time) const;

  void add(const Gap& gap);
  // Takes [position, position + span) out, and returns the gap as it was. Empty if `position` was in none.
  std::optional<Gap> fill(Position position, Position span, bool mid_message = false);
  void fill_dropped();
  void mark_lost_from(Position position);

  // The PSNs that only the capture lacks.
  std::uint64_t missed() const;
  FrameNumber first_missed_frame() const;

 private:
  void trim(Nanoseconds now);

  std::vector<Gap> gaps_;
  std::size_t trim_at_ = 2 * kLeastKept;
  std::uint64_t missed_earlier_ = 0;
  FrameNumber first_missed_frame_ = 0;
  std::uint64_t dropped_ = 0;  // PSNs of dropped gaps, lost or not.
  Position dropped_to_ = INT64_MIN;
  Nanoseconds dropped_time_ = 0;
};

}  // namespace rocescope::flow
