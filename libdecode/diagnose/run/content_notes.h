#pragma once

#include <vector>

#include "libdecode/diagnose/vocabulary.h"

namespace rocescope::flow {
struct Census;
}

namespace rocescope::diagnose {

Finding note(Cause cause, std::vector<FrameNumber> frames, std::string summary, std::string next_step = {});

// Accounts for what the capture holds and the verdicts could not use.
void add_content_notes(const flow::Census& census, const CaptureReport& report, std::vector<Finding>& notes);

// The warning that the snap length may hide NAKs, so that `healthy` proves little; null if there is none.
const Finding* hidden_syndromes(const CaptureReport& capture);

}  // namespace rocescope::diagnose
