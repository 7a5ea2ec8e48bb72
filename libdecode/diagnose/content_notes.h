#pragma once

#include <vector>

#include "libdecode/diagnose/result.h"
#include "libdecode/flow/tracker.h"

namespace rocescope::diagnose {

// Accounts for what the capture holds and the verdicts could not use.
void add_content_notes(const flow::Census& census, const CaptureReport& report, std::vector<Finding>& notes);

}  // namespace rocescope::diagnose
