#pragma once

#include "libdecode/report/page.h"
#include "libdecode/result/result.h"

// What a report lacks.
namespace rocescope::report {

// "12 captures", which missing shards are not.
std::string captures_text(const result::Report& report);

// For a headline: "shard 2/8 missing; 3 not read in full". Empty if all was read.
std::string unread_text(const result::Report& report);

// Names the first few captures that have an error, for a report that does not show each.
void write_unread(const result::Report& report, Page& page);

}  // namespace rocescope::report
