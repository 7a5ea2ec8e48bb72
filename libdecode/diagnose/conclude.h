#pragma once

#include "libdecode/diagnose/analyze.h"
#include "libdecode/diagnose/diagnose.h"

namespace rocescope::diagnose {

// The report on a source that is read, to its end or to the `error`.
CaptureReport conclude(const flow::Tracker& tracker, const std::string& name, const AnalysisOptions& options,
                       capture::SourceNotes notes, std::optional<std::string> error, const Paths* earlier = nullptr);

}  // namespace rocescope::diagnose
