#pragma once

#include "libdecode/result/result.h"

namespace rocescope::session {

// A session gathers results, and uses their names throughout.
using namespace result;  // NOLINT(google-build-using-namespace)

}  // namespace rocescope::session
