#pragma once

#include <iosfwd>

#include "libdecode/result/result.h"

namespace rocescope::report {

// A suite for each capture, with a case for reading it and one for each connection, which fails from `failing` on.
void write_junit_report(const result::Report& report, result::State failing, std::ostream& out);

}  // namespace rocescope::report
