#pragma once

#include <iosfwd>
#include <span>

#include "libdecode/arbitration/result.h"
#include "libdecode/report/page.h"

namespace rocescope::report {

void write_arbitration_text(std::span<const arbitration::FileResult> files, TextStyle style, std::ostream& out);
void write_arbitration_json(std::span<const arbitration::FileResult> files, std::ostream& out);
void write_arbitration_html(std::span<const arbitration::FileResult> files, std::ostream& out);

}  // namespace rocescope::report
