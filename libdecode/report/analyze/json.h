#pragma once

#include <iosfwd>

#include "libdecode/session/shard.h"

namespace rocescope::report {

inline constexpr int kJsonSchema = 1;

// One line for each connection, so that a large report can be searched with grep.
void write_json(const result::Report& report, std::ostream& out, const std::optional<session::Shard>& shard = {});

}  // namespace rocescope::report
