#pragma once

#include "app/cli/options.h"
#include "libdecode/diagnose/analyze.h"

namespace rocescope::cli {

// Analyses --interface, or else the pipe that is the only operand, until it ends or Ctrl-C is pressed. Meanwhile,
// trouble is told on standard error.
diagnose::CaptureReport analyze_live(const Options& options, const diagnose::AnalysisOptions& analysis);

}  // namespace rocescope::cli
