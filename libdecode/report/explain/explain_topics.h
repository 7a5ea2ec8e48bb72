#pragma once

#include <span>
#include <string>

#include "libdecode/report/page.h"

namespace rocescope::report {

// Explains a term such as {"RETH"} or {"rule", "msn"}, or lists a kind of them, such as {"headers"}. Returns whether
// the words name any. A term can be a cause or an opcode too, so `continues` says that the page has an entry already.
bool explain_topic(std::span<const std::string> words, bool continues, Page& page);

}  // namespace rocescope::report
