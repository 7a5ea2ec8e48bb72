#pragma once

#include "libdecode/diagnose/vocabulary.h"
#include "libdecode/site/logs/log.h"

namespace rocescope::diagnose {

// Adds what the programs logged to finished reports: statuses become observed, flags decide scenarios, and errors
// that fit no connection, or several, become findings. Apply a log once to a report.
void apply_log(Report& report, const site::Log& log);
void apply_log(CaptureReport& capture, const site::Log& log);

}  // namespace rocescope::diagnose
