#pragma once

#include <iosfwd>

#include "libdecode/diagnose/result.h"

namespace rocescope::report {

// A header, and a row for each connection. No cell is a spreadsheet formula.
void write_csv(const diagnose::Report& report, std::ostream& out);

}  // namespace rocescope::report
