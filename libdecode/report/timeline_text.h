#pragma once

#include "libdecode/diagnose/result.h"
#include "libdecode/flow/timeline.h"
#include "libdecode/report/page.h"

namespace rocescope::report {

// One line for each packet of the connection, then its verdict. The timeline must keep segments.
void write_timeline(const diagnose::CaptureReport& capture, const diagnose::ConnectionReport& connection,
                    const flow::Timeline& timeline, Page& page);

}  // namespace rocescope::report
