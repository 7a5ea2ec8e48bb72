#pragma once

#include "libdecode/diagnose/run/diagnose.h"
#include "libdecode/session/analyze.h"

namespace rocescope::session {

// The report on a source that is read, to its end or to the `error`.
CaptureReport conclude(const flow::Tracker& tracker, const std::string& name, const AnalysisOptions& options,
                       capture::SourceNotes notes, std::optional<std::string> error,
                       const diagnose::Paths* earlier = nullptr);

// As analyze, for one of several stretches of a capture. If given, `paths` has what the earlier ones showed, and gains
// what this one does.
CaptureReport analyze_stretch(std::unique_ptr<capture::FrameSource> source, const std::string& name,
                              const AnalysisOptions& options, const Subscription& subscription, diagnose::Paths* paths);

}  // namespace rocescope::session
