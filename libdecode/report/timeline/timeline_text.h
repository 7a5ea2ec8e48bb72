#pragma once

#include "libdecode/flow/timeline.h"
#include "libdecode/report/page.h"
#include "libdecode/result/result.h"

namespace rocescope::report {

// One line for each packet of the connection, then its verdict. The timeline must keep segments.
void write_timeline(const result::CaptureReport& capture, const result::ConnectionReport& connection,
                    const flow::Timeline& timeline, Page& page);

}  // namespace rocescope::report
