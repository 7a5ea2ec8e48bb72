#pragma once

#include <string>

#include "libdecode/session/excerpt.h"

// The two pictures of a failure, from an excerpt that is not empty. html.cpp has their styles.
namespace rocescope::report {

std::string psn_plot(const session::Excerpt& excerpt);
std::string ladder(const session::Excerpt& excerpt, const result::ConnectionReport& connection);

}  // namespace rocescope::report
