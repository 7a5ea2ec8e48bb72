#pragma once

#include <iosfwd>

#include "libdecode/session/excerpt.h"

namespace rocescope::report {

// One page that needs nothing else, and stays under 10 MB: it says what it leaves out. It asks `packets` for those of
// the failures that it draws.
void write_html(const result::Report& report, const session::ExcerptSource& packets, std::ostream& out);

}  // namespace rocescope::report
