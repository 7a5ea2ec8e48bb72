#pragma once

#include "libdecode/diagnose/analyze.h"
#include "libdecode/flow/tracker.h"

namespace rocescope::diagnose {

// The report on a source that is read, to its end or to the `error`.
CaptureReport conclude(const flow::Tracker& tracker, const std::string& name, const AnalysisOptions& options,
                       capture::SourceNotes notes, std::optional<std::string> error);

}  // namespace rocescope::diagnose
