#pragma once

#include <functional>

#include "libdecode/diagnose/vocabulary.h"

namespace rocescope::diagnose {

// Whether other traffic from the second host reached the first within a span of time.
using HeardFrom = std::function<bool(const wire::Address&, const wire::Address&, Nanoseconds, Nanoseconds)>;

// One fault, one finding: adds a finding of the capture for each host, link or traffic class that explains the
// trouble of several connections, and gives their verdicts its cause.
void find_shared_faults(CaptureReport& report, const HeardFrom& heard_from);

}  // namespace rocescope::diagnose
