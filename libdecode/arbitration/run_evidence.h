#pragma once

#include <span>

#include "libdecode/arbitration/hypothesis.h"
#include "libdecode/arbitration/record.h"

namespace rocescope::arbitration {

// For lanes that are ready from their start, and whose single turns no record shows. Each run is one observation.
// `ids` has the id of each lane.
Judgements judge_runs(std::span<const Case> cases, std::span<const std::uint64_t> ids);

}  // namespace rocescope::arbitration
