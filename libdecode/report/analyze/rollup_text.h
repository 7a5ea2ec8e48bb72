#pragma once

#include "libdecode/report/page.h"
#include "libdecode/result/rollup.h"

namespace rocescope::report {

// A capture's files in one short phrase, fit to print.
std::string capture_name(const result::CaptureReport& capture);

// The worst few groups of each kind.
void write_groupings(const result::RollUp& rollup, Page& page);

// The advice for files that look rotated; empty if none do.
std::string rotation_text(const result::RollUp& rollup);

}  // namespace rocescope::report
