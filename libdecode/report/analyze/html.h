#pragma once

#include <iosfwd>

#include "libdecode/session/analyze.h"

namespace rocescope::report {

// One page that needs nothing else, and stays under 10 MB: it says what it leaves out. The captures of the failures
// that it draws are read again, with `options`.
void write_html(const result::Report& report, const session::AnalysisOptions& options, std::ostream& out);

}  // namespace rocescope::report
