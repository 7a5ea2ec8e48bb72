#pragma once

#include <string>

#include "libdecode/diagnose/excerpt.h"

// The two pictures of a failure, from an excerpt that is not empty. html.cpp has their styles.
namespace rocescope::report {

std::string psn_plot(const diagnose::Excerpt& excerpt);
std::string ladder(const diagnose::Excerpt& excerpt, const diagnose::ConnectionReport& connection);

}  // namespace rocescope::report
