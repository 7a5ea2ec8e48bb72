#pragma once

#include "app/cli/options.h"
#include "libdecode/session/settings.h"

namespace rocescope::cli {

// Analyses --interface, or else the pipe that is the only operand, until it ends or Ctrl-C is pressed. Meanwhile,
// trouble is told on standard error.
result::CaptureReport analyze_live(const Options& options, const session::Settings& analysis);

}  // namespace rocescope::cli
