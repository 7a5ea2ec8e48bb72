#pragma once

#include <span>

#include "libdecode/arbitration/hypothesis.h"
#include "libdecode/arbitration/record.h"

namespace rocescope::arbitration {

// For lanes that are ready from their start, and whose single turns no record shows. Each run is one observation.
Judgements judge_runs(std::span<const Case> cases);

}  // namespace rocescope::arbitration
