#pragma once

#include "libdecode/result/result.h"

namespace rocescope::diagnose {

// Rules make results, and use their names throughout.
using namespace result;  // NOLINT(google-build-using-namespace)

}  // namespace rocescope::diagnose
