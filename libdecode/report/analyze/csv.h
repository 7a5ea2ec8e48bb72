#pragma once

#include <iosfwd>

#include "libdecode/result/result.h"

namespace rocescope::report {

// A header, and a row for each connection. No cell is a spreadsheet formula.
void write_csv(const result::Report& report, std::ostream& out);

}  // namespace rocescope::report
