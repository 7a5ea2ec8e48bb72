#pragma once

#include <span>

#include "libdecode/arbitration/hypothesis.h"
#include "libdecode/arbitration/record.h"

namespace rocescope::arbitration {

// Overlapping lanes of one mode.
struct Trial {
  const Run* run = nullptr;
  double solo_step = 0;  // What a step of that mode costs a lane alone; 0 if unknown.
  bool slowed = false;   // Some lane is known to have been held up.
};

// Tries each way in which the lanes may share schedulers, and lets each policy have the one that suits it best.
// `ids` has the id of each lane.
void weigh_policies(std::span<const Trial> trials, std::span<const std::uint64_t> ids, Evidence& evidence);

}  // namespace rocescope::arbitration
