#pragma once

#include <iosfwd>

#include "libdecode/diagnose/result.h"

namespace rocescope::report {

// A suite for each capture, with a case for reading it and one for each connection, which fails from `failing` on.
void write_junit_report(const diagnose::Report& report, diagnose::State failing, std::ostream& out);

}  // namespace rocescope::report
