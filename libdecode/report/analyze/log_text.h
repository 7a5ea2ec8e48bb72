#pragma once

#include "libdecode/report/page.h"
#include "libdecode/site/logs/log.h"

namespace rocescope::report {

// For a log without a capture: each kind of error, its candidates, and what to capture next.
void explain_log(const site::Log& log, Page& page);

}  // namespace rocescope::report
