#pragma once

#include <iosfwd>
#include <string>

#include "libdecode/diagnose/result.h"
#include "libdecode/report/page.h"

namespace rocescope::report {

enum class Detail { kBrief, kEverything };

// Failed connections first. In brief, healthy ones are only counted and long lists are cut.
void write_text(const diagnose::Report& report, Detail detail, TextStyle style, std::ostream& out);
void write_connection(const diagnose::CaptureReport& capture, const diagnose::ConnectionReport& connection,
                      Detail detail, Page& page);

// The phrases that every front end uses.
std::string connection_text(const diagnose::ConnectionReport& connection);  // "192.0.2.1 QP 0x11 -> 192.0.2.2 QP 0x12"
std::string status_text(const diagnose::Verdict& verdict);                  // "IBV_WC_RETRY_EXC_ERR (12), inferred"
std::string cause_text(const diagnose::Verdict& verdict);  // "S8 R_Key (likely); or S7 protection domain"

}  // namespace rocescope::report
