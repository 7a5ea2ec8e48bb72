#pragma once

#include <iosfwd>
#include <string>

#include "libdecode/report/page.h"
#include "libdecode/result/result.h"

namespace rocescope::report {

enum class Detail { kBrief, kEverything };

// Failed connections first. In brief, healthy ones are only counted and long lists are cut.
void write_text(const result::Report& report, Detail detail, TextStyle style, std::ostream& out);
void write_connection(const result::CaptureReport& capture, const result::ConnectionReport& connection, Detail detail,
                      Page& page);

// The phrases that every front end uses.
std::string connection_text(const result::ConnectionReport& connection);  // "192.0.2.1 QP 0x11 -> 192.0.2.2 QP 0x12"
std::string status_text(const result::Verdict& verdict);                  // "IBV_WC_RETRY_EXC_ERR (12), inferred"
std::string cause_text(const result::Verdict& verdict);  // "S8 R_Key (likely); or S7 protection domain"

}  // namespace rocescope::report
