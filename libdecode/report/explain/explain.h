#pragma once

#include <span>
#include <string>

#include "libdecode/report/page.h"

namespace rocescope::report {

// Explains what the words name, such as {"syndrome", "0x62"}, {"S3"} or {"INIT", "RTR"}.
// Throws std::invalid_argument if they name nothing.
void explain(std::span<const std::string> words, Page& page);

}  // namespace rocescope::report
