#pragma once

#include "libdecode/diagnose/rollup.h"
#include "libdecode/report/page.h"

namespace rocescope::report {

// A capture's files in one short phrase, fit to print.
std::string capture_name(const diagnose::CaptureReport& capture);

// The worst few groups of each kind.
void write_groupings(const diagnose::RollUp& rollup, Page& page);

// The advice for files that look rotated; empty if none do.
std::string rotation_text(const diagnose::RollUp& rollup);

}  // namespace rocescope::report
