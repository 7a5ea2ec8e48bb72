#pragma once

#include <string>

#include "libdecode/session/shard.h"

namespace rocescope::report {

// Reads what write_json wrote, plain or compressed; "-" is standard input.
// Throws std::runtime_error; the caller adds the file.
session::Part read_json(const std::string& path);

}  // namespace rocescope::report
