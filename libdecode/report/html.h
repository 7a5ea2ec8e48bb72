#pragma once

#include <iosfwd>

#include "libdecode/diagnose/analyze.h"

namespace rocescope::report {

// One page that needs nothing else, and stays under 10 MB: it says what it leaves out. The captures of the failures
// that it draws are read again, with `options`.
void write_html(const diagnose::Report& report, const diagnose::AnalysisOptions& options, std::ostream& out);

}  // namespace rocescope::report
