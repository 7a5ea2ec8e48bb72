#pragma once

#include <array>
#include <span>

#include "libdecode/arbitration/record.h"

// What each policy would have made of lanes that share one scheduler, of which only starts and ends are known.
namespace rocescope::arbitration {

// Lanes that kept one scheduler busy without a break, by their starts.
using Contest = std::span<const Record>;

// Policies that fix every end. A `Whole` one never interrupts a lane.
enum Model : std::uint8_t {
  kLowId,
  kLowIdWhole,
  kHighId,
  kHighIdWhole,
  kShortTurns,
  kRotationUpWhole,
  kRotationDownWhole,
  kOldest,
  kNewest,
  kNewestWhole,
  kShortest,
  kShortestWhole,
};
inline constexpr std::size_t kModelCount = 12;

struct Outcome {
  std::array<bool, kModelCount> fits{};    // Every lane ended when the model says.
  std::array<bool, kModelCount> misses{};  // Some lane ended far from there.
  // These hold whatever the length of a turn.
  bool against_low_id = false;
  bool against_high_id = false;
  bool against_round_robin = false;
  bool against_ready_first = false;
  bool uninterrupted = false;    // The lanes were served whole, one after the other,
  bool out_of_rotation = false;  // and neither short turns nor a rotation by id gives their ends.
  bool ends_apart = false;       // Equal turns would not have ended all lanes together.
};

// The time that a step of work took.
double step_cost(Contest contest);
Outcome outcome_of(Contest contest);

}  // namespace rocescope::arbitration
